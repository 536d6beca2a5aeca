"""Gymnasium's control tasks, each learned from MP4s of a scripted expert.

python benchmarks/control.py [--only NAME ...]
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import gymnasium as gym
import numpy as np
import tyro
from experts import Expert, land, rock, swing_up
from footage import SHARED
from harness import ROOT, Row, measure, playalong, table, wanted

import playalong as pa

EPISODES = 50
FILMED_SEEDS, JUDGED_SEEDS = range(1001, 1006), range(5000, 5000 + EPISODES)


class Task(NamedTuple):
    env: str
    expert: Expert | None
    minutes: float
    videos: int = 1
    flags: tuple[object, ...] = ()


TASKS = {
    "MountainCar": Task("MountainCar-v0", rock, 2),
    "MountainCarContinuous": Task("MountainCarContinuous-v0", rock, 2),
    "Pendulum": Task("Pendulum-v1", swing_up, 6),
    "Pendulum, sac": Task("Pendulum-v1", swing_up, 3, flags=("--algorithm", "sac")),
    "Acrobot": Task("Acrobot-v1", None, 3),
    "LunarLander": Task("LunarLanderContinuous-v3", land, 18, 5),
}


@dataclass
class Options:
    work: Path = ROOT / "runs" / "control"
    results: Path = ROOT / "benchmarks" / "results" / "control.json"
    jobs: int = 1
    """Cases at once. With more than one, each has one worker."""
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def play(env: gym.Env, act: Callable[[np.ndarray], Any], seed: int) -> tuple[float, bool, list]:
    """The return, whether the game ended by itself, and any frames."""
    (state, _), total, terminated, truncated = env.reset(seed=seed), 0.0, False, False
    frames = [env.render()] if env.render_mode else []
    while not (terminated or truncated):
        state, reward, terminated, truncated, _ = env.step(act(state))
        total += float(reward)
        frames += [env.render()] if env.render_mode else []
    return total, terminated, frames


def videos_for(task: Task, folder: Path) -> list[Path]:
    if task.expert is None:
        return [SHARED / "footage" / "control" / "acrobot.gif"]
    env, paths = gym.make(task.env, render_mode="rgb_array"), []
    for seed in FILMED_SEEDS[: task.videos]:
        paths.append(path := folder / f"{task.env}-{seed}.mp4")
        if path.exists():
            continue
        frames = play(env, partial(task.expert, env), seed)[2]
        folder.mkdir(parents=True, exist_ok=True)
        with av.open(path, "w") as file:
            stream = file.add_stream("libx264", env.metadata["render_fps"])
            stream.height, stream.width = frames[0].shape[:2]
            for frame in frames:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame))))
            file.mux(stream.encode())
    return paths


def judged(task: Task, run: Path) -> Row:
    """In the stock env, which is never drawn."""
    env, agent = gym.make(task.env), pa.load_agent(run)
    env.action_space.seed(0)
    rest = 1 if isinstance(env.action_space, gym.spaces.Discrete) else 0 * env.action_space.sample()
    others = {"idle": lambda _: rest, "random": lambda _: env.action_space.sample()}
    if task.expert is not None:
        others["expert"] = partial(task.expert, env)
    games = []
    for seed in JUDGED_SEEDS:
        agent.reset()
        games.append(play(env, agent.act, seed)[:2])
    returns, ended = zip(*games, strict=True)
    row = {"mean_score": float(np.mean(returns)), "terminated": float(np.mean(ended))}
    for name, act in others.items():
        row[name] = float(np.mean([play(env, act, seed)[0] for seed in JUDGED_SEEDS]))
    return {**row, "scores": np.round(returns, 1).tolist()}


def learn(options: Options, name: str) -> Row:
    task, run = TASKS[name], options.work / name.replace(", ", "-")
    flags = (*task.flags, *("--workers", 1) * (options.jobs > 1), "--minutes", task.minutes)
    command = ("imitate", *videos_for(task, options.work), "--env", task.env, "--out", run, *flags)
    trained = playalong(*command, log=run.with_suffix(".log"), jobs=options.jobs)
    kept = {key: trained[key] for key in ("steps", "hold", "observes")}
    kept["featurizer_game_steps"] = trained["route"]["featurizer_game_steps"]
    return {
        **trained["cost"],
        **kept,
        "audit_passed": trained["audit"]["passed"],
        **judged(task, run),
    }


def main(options: Options) -> None:
    cases = wanted({name: partial(learn, options, name) for name in TASKS}, options.only)
    rows = measure(options.results, cases, options.jobs)
    table(rows, ("wall_minutes", "steps", "mean_score", "terminated", "expert", "idle", "random"))


if __name__ == "__main__":
    main(tyro.cli(Options))
