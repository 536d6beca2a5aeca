"""Control tasks and robots, each learned from H.264 videos of an expert, or from a GIF.

python benchmarks/control.py [--only NAME ...] [--seeds 0 1 2] [--follow] [--held-out]

Meta-World pins its own MuJoCo, so its rows, and those of Fetch, PushT and ViZDoom, need
`make .venv-robots/installed`, and then PYTHONPATH=.venv-robots.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import experts
import gymnasium as gym
import numpy as np
import tyro
from footage import SHARED
from gait_experts import gait_expert
from harness import ROOT, Row, measure, playalong, table, wanted

import playalong as pa
from playalong.games.mujoco import choose_renderer

EPISODES = 50
FIRST_FILMED_SEED, JUDGED_SEEDS = 1001, range(5000, 5000 + EPISODES)
STEPS_AFTER_SUCCESS = 20
TRACKING = {"camera_name": "track"}  # Gymnasium's own camera stays behind at the start


class Task(NamedTuple):
    env: str
    expert: Callable[[], experts.Expert] | None
    minutes: float
    videos: int = 1
    arguments: dict[str, Any] = {}  # noqa: RUF012
    filmed_with: dict[str, Any] = {}  # noqa: RUF012
    clip: str | None = None
    least_filmed: float = -np.inf
    """An episode that scores less is not used as a video."""
    episodes: int = EPISODES
    """Fewer judge an agent on pixels, since each of its steps is drawn."""


def gait(env: str) -> Task:
    return Task(env, partial(gait_expert, env), 6, filmed_with=TRACKING, least_filmed=3000)


def arm(name: str) -> Task:
    arguments = {"env_name": f"{name}-v3", "seed": 0, "camera_name": "corner"}
    return Task("metaworld:Meta-World/MT1", partial(experts.scripted_arm, name), 8, 5, arguments)


HELD_OUT = ("faucet-open", "plate-slide")
ARMS = ("drawer-open", "window-open", "door-open", "button-press", "pick-place", *HELD_OUT)
TASKS = {
    **{name: gait(f"{name}-v5") for name in ("Hopper", "Walker2d", "HalfCheetah")},
    "hopper-thinned.gif": Task("Hopper-v5", None, 10, clip="hopper-thinned.gif"),
    "walker2d-thinned.gif": Task("Walker2d-v5", None, 10, clip="walker2d-thinned.gif"),
    "half-cheetah-thinned.gif": Task("HalfCheetah-v5", None, 10, clip="half-cheetah-thinned.gif"),
    **{name: arm(name) for name in ARMS},
    "FetchReach": Task("gymnasium_robotics:FetchReach-v4", lambda: experts.reach, 8, 10),
    "FetchPush": Task(
        "gymnasium_robotics:FetchPush-v4", lambda: experts.push, 8, 10, least_filmed=-35
    ),
    "PushT": Task("gym_pusht:gym_pusht/PushT-v0", None, 8, clip="pusht.mp4"),
    "Pendulum": Task("Pendulum-v1", lambda: experts.swing_up, 2),
    "MountainCar": Task("MountainCar-v0", lambda: experts.rock, 2),
    "acrobot.gif": Task("Acrobot-v1", None, 2, clip="acrobot.gif"),
    "LunarLander": Task("LunarLanderContinuous-v3", lambda: experts.land, 6, 5),
    "BipedalWalker": Task("BipedalWalker-v3", experts.stride, 6, least_filmed=300),
    "OwnWalker": Task("benchmarks.own_envs:OwnWalker-v0", experts.stride, 6, least_filmed=300),
    "CarRacing": Task("CarRacing-v3", lambda: experts.drive, 20, 5, least_filmed=700, episodes=20),
    "ViZDoom": Task(
        "vizdoom.gymnasium_wrapper:VizdoomMyWayHome-v1",
        None,
        8,
        arguments={"render_hud": True},
        clip="vizdoom-my-way-home.gif",
        episodes=10,
    ),
}


@dataclass
class Options:
    work: Path = ROOT / "runs" / "control"
    results: Path = ROOT / "benchmarks" / "results" / "control.json"
    jobs: int = 1
    """Cases at once. With more than one, each has one worker."""
    one_core: bool = False
    """Give each case one worker and one thread, as several jobs would."""
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""
    seeds: tuple[int, ...] = (0,)
    minutes: float | None = None
    """In place of each task's own."""
    follow: bool = False
    """Recover the first video's actions, and replay them, in place of training an agent."""
    ignore_audit: bool = False
    """Train although the audit fails. The row says whether it did."""
    held_out: bool = False
    """Also run the two tasks that play no part in tuning."""


class Played(NamedTuple):
    score: float
    success: bool
    """At any step, as Meta-World counts it."""
    last_success: bool
    """At the last step, as Gymnasium-Robotics counts it."""


def reset(env: gym.Env, seed: int) -> Any:
    env.unwrapped.np_random = np.random.default_rng(seed)  # Meta-World's reset ignores its seed
    return env.reset(seed=seed)[0]


def play(
    env: gym.Env, act: Callable[[Any], Any], seed: int, film: Callable[[], None] | None = None
) -> Played:
    """One episode. A filmed one stops soon after its first success."""
    state, score, successes, is_over = reset(env, seed), 0.0, 0, False
    while not is_over:
        film and film()
        state, reward, terminated, truncated, info = env.step(act(state))
        score += float(reward)
        is_success = bool(info.get("success", info.get("is_success")))
        successes += bool(successes or is_success)
        is_over = terminated or truncated or (bool(film) and successes > STEPS_AFTER_SUCCESS)
    film and film()
    return Played(score, bool(successes), is_success)


def made(task: Task, **more: Any) -> gym.Env:
    return gym.make(task.env, disable_env_checker=True, **task.arguments, **more)


def filmed(env: gym.Env, expert: experts.Expert, seed: int, path: Path) -> Row:
    with av.open(path, "w") as file:
        stream, frames = file.add_stream("libx264", env.metadata["render_fps"]), []

        def film() -> None:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(env.render()))
            if not frames:
                stream.height, stream.width = frame.height, frame.width
            frames.append(file.mux(stream.encode(frame)))

        score = play(env, partial(expert, env), seed, film).score
        file.mux(stream.encode())
    return {"seed": seed, "steps": len(frames) - 1, "score": score}


def shows_the_task(film: Row, task: Task) -> bool:
    """An episode that succeeds at its first step, as a few of FetchPush's do, shows nothing."""
    return film["score"] >= task.least_filmed and film["steps"] > STEPS_AFTER_SUCCESS + 1


def videos_for(name: str, folder: Path) -> list[Path]:
    """Each has a JSON file beside it, with the filmed episode's seed, length and score."""
    task = TASKS[name]
    if task.expert is None:
        return [SHARED / "footage" / "control" / str(task.clip)]
    paths = [folder / f"{name}-{number}.mp4" for number in range(task.videos)]
    if all(path.with_suffix(".json").exists() for path in paths):
        return paths
    folder.mkdir(parents=True, exist_ok=True)
    env, seed = made(task, render_mode="rgb_array", **task.filmed_with), FIRST_FILMED_SEED
    for path in paths:
        # Judged as it is filmed, since Box2D does not repeat an episode from its seed alone.
        while not shows_the_task(about := filmed(env, task.expert(), seed, path), task):
            seed += 1
        path.with_suffix(".json").write_text(json.dumps(about))
        seed += 1
    pa.Game(env).close()
    return paths


def judged(task: Task, run: Path) -> Row:
    """In the stock env, which is never drawn. Meta-World's seed chooses its set of layouts."""
    other_layouts = {"seed": 1} if "seed" in task.arguments else {}
    fresh = task._replace(arguments=task.arguments | other_layouts)
    env, agent = made(fresh), pa.load_agent(run)
    env.action_space.seed(0)
    games = []
    for seed in JUDGED_SEEDS[: task.episodes]:
        agent.reset()
        games.append(play(env, agent.act, seed))
    scores, successes, last_successes = zip(*games, strict=True)
    random = [play(env, lambda _: env.action_space.sample(), seed) for seed in JUDGED_SEEDS[:10]]
    return {
        "mean_score": float(np.mean(scores)),
        "success": float(np.mean(successes)),
        "last_success": float(np.mean(last_successes)),
        "random": float(np.mean([game.score for game in random])),
        "scores": np.round(scores, 1).tolist(),
    }


def replayed(task: Task, found: Row, steps: int) -> Row:
    """The recovered actions in the stock env, beside random play for as many steps."""
    env, actions = made(task), np.loadtxt(found["actions"], np.float32, ndmin=2)

    def score_of(script: Any) -> float:
        reset(env, found["seed"])
        total = 0.0
        for action in script[:steps]:
            _, reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return total

    env.action_space.seed(0)
    random = [score_of([env.action_space.sample() for _ in range(steps)]) for _ in range(10)]
    return {"mean_score": score_of(actions), "random": float(np.mean(random))}


def measured(options: Options, name: str, seed: int) -> Row:
    task, videos = TASKS[name], videos_for(name, options.work)
    command = "follow" if options.follow else "imitate"
    out, cores = options.work / f"{command}-{name}-{seed}", max(options.jobs, 1 + options.one_core)
    flags = ["--env", task.env, "--out", out, "--seed", seed, "--force"]
    flags += ["--minutes", options.minutes or task.minutes, *("--workers", 1) * (cores > 1)]
    for key, value in task.arguments.items():
        flags += ["--env-arg", f"{key}={value}"]
    flags += ["--ignore-audit"] * options.ignore_audit
    videos = videos[:1] if options.follow else videos
    done = playalong(command, *videos, *flags, log=Path(f"{out}.log"), jobs=cores)
    films = [json.loads(v.with_suffix(".json").read_text()) for v in videos if task.expert]
    row = {**done["cost"], "cores": 1 if cores > 1 else 2, "videos": len(videos)}
    row["minutes_given"] = options.minutes or task.minutes
    if options.follow:
        kept = ("reproduced", "matched", "mean_error", "search_steps", "featurizer_game_steps")
        row |= {key: done[key] for key in kept} | replayed(task, done, films[0]["steps"])
    else:
        row |= {key: done[key] for key in ("recipe", "algorithm", "steps", "hold")}
        row |= judged(task, out)
    if not options.follow and (route := done.get("route")):  # cloning has none
        row["audit_problems"] = done["audit"]["problems"]
        row |= {"featurizer": route["featurizer"], "pace": route["source"].get("pace")}
        row["featurizer_game_steps"] = route["featurizer_game_steps"]
    if films:
        row["filmed"] = float(np.mean([each["score"] for each in films]))
    if films and (options.follow or not task.arguments):  # an arm's video is a part of an episode
        row["share"] = (row["mean_score"] - row["random"]) / (row["filmed"] - row["random"])
    return row


def main(options: Options) -> None:
    choose_renderer()
    names = [
        name for name in wanted(TASKS, options.only) if options.held_out or name not in HELD_OUT
    ]
    cases = {
        f"{'follow ' * options.follow}{name}, seed {seed}": partial(measured, options, name, seed)
        for seed in options.seeds
        for name in names
    }
    rows = measure(options.results, cases, options.jobs)
    columns = ("cores", "wall_minutes", "steps", "mean_score", "success", "filmed", "random")
    table(rows, (*columns, "share"))


if __name__ == "__main__":
    main(tyro.cli(Options))
