"""One method on one MuJoCo task. `baselines.py` runs this, and it prints one row as JSON.

Videos, drawings, featurizers and proxies are made by the first run that needs them, and kept.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import experts
import numpy as np
import torch
from filelock import FileLock
from gait_experts import gait_expert
from harness import Row
from proxies import Proxy, Regression

import playalong as pa
from playalong.agents.agent import Agent, Episodes
from playalong.agents.episodes import Episode
from playalong.agents.evaluation import play_episodes, play_steps
from playalong.agents.interface import Interface
from playalong.agents.learning import LeaderCallback
from playalong.agents.observations import make_observer
from playalong.agents.training import Training
from playalong.agents.tuning import AgentTuning
from playalong.core.budget import Budget
from playalong.core.frames import FrameFormat
from playalong.core.workers import one_thread
from playalong.datasets.video.decode import read_frames
from playalong.datasets.video.encode import write_video
from playalong.featurizers.loading import as_featurizer
from playalong.games.action_spaces import random_actions
from playalong.games.adapter import Game
from playalong.games.maker import GameMaker
from playalong.games.mujoco import choose_renderer
from playalong.recipes.choice import STATE
from playalong.rewards.registry import reward_code

SCREEN, EPISODES, ROUTE_VIDEOS = FrameFormat(224, 224), 50, 5
DRAWINGS, CHECKED_DRAWINGS, FIRST_FILMED_SEED = 4000, 100, 1001


class Task(NamedTuple):
    env: str
    arguments: dict[str, Any]
    expert: Callable[[], experts.Expert]
    videos: int
    hold: int
    """As the `state` recipe chooses."""
    shown: list[int]
    """The dimensions of the observation that decide the picture."""


def arm(name: str, camera: str) -> Task:
    """With the camera and the episode length of ORCA's code."""
    arguments = {"env_name": f"{name}-v3", "camera_name": camera, "max_episode_steps": 126}
    expert = partial(experts.scripted_arm, name)
    return Task("metaworld:Meta-World/MT1", arguments | {"seed": 0}, expert, 20, 3, [*range(11)])


TASKS = {
    "window-open": arm("window-open", "corner3"),
    "door-close": arm("door-close", "corner"),
    "hopper": Task(
        "Hopper-v5", {"camera_name": "track"}, partial(gait_expert, "Hopper-v5"), 1, 4, [*range(5)]
    ),
}


@dataclass
class Options:
    task: str
    reward: str
    """Or `bco`, `expert` or `random`."""
    work: str
    embedding: str = "state"
    """A featurizer, or `true` for the expert's own states."""
    steps: int = 100_000
    seed: int = 0
    flags: dict[str, Any] = field(default_factory=dict)
    """Fields of `AgentSettings`, and of the reward's settings."""

    @cached_property
    def maker(self) -> GameMaker:
        return GameMaker(TASKS[self.task].env, TASKS[self.task].arguments)

    @cached_property
    def judging_maker(self) -> GameMaker:
        """Meta-World's seed chooses its set of layouts."""
        env, arguments = TASKS[self.task][:2]
        return GameMaker(env, arguments | ({"seed": 1} if "seed" in arguments else {}))

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder of this task's. A JSON file beside it has the minutes that it took."""
        path = Path(self.work, self.task, name)
        with FileLock(f"{path}.lock"):
            if not (note := Path(f"{path}.json")).exists():
                started = time.process_time()
                make(path)
                note.write_text(json.dumps(round((time.process_time() - started) / 60, 2)))
        return path

    @contextmanager
    def drawing(self) -> Iterator[Game]:
        with self.maker.bare() as game, game.drawing_with(None, SCREEN, scale=1):
            yield game


def played(game: Game, act: Callable[[Any], Any], seed: int) -> Iterator[Any]:
    yield (time_step := game.reset(seed, draw=False))
    while not time_step.over:
        yield (time_step := game.step(act(time_step.observation), draw=False))


def videos(options: Options) -> list[Path]:
    """The expert's states are beside each, for the test on true states alone."""
    task = TASKS[options.task]

    def film(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        with options.drawing() as game:
            for number in range(task.videos):
                steps = played(game, partial(task.expert(), game.env), FIRST_FILMED_SEED + number)
                states, frames = zip(
                    *((each.observation.copy(), game.picture(None).copy()) for each in steps),
                    strict=True,
                )
                write_video(folder / f"{number}.mp4", frames, game.steps_per_second, force=True)
                np.save(folder / f"{number}.npy", states)

    folder = options.once("videos", film)
    return [folder / f"{number}.mp4" for number in range(task.videos)]


def distracted(expert: experts.Expert, game: Game, rng: np.random.Generator) -> Callable:
    """From some step on, the expert's actions are mixed with random ones."""
    noise, steps = random_actions(game, rng), count(rng.integers(-100, 100))
    weight = rng.random()

    def act(state: np.ndarray) -> np.ndarray:
        share = weight * (next(steps) >= 0)
        return (1 - share) * expert(game.env, state) + share * next(noise)

    return act


def drawings(options: Options) -> dict[str, np.ndarray]:
    """States and their pictures."""

    def draw(path: Path) -> None:
        rng, states, frames = np.random.default_rng(0), [], []
        with options.drawing() as game:
            while len(states) < DRAWINGS:
                act = distracted(TASKS[options.task].expert(), game, rng)
                for time_step in played(game, act, int(rng.integers(2**31))):
                    if rng.random() < 0.1:
                        states.append(time_step.observation.copy())
                        frames.append(game.picture(None).copy())
        np.savez(path, states=states, frames=frames)

    return np.load(options.once("drawings.npz", draw))


def featurizer(options: Options) -> pa.Featurizer:
    footage = videos(options)

    def fit(path: Path) -> None:
        as_featurizer(options.embedding).fit(footage, device="cpu").save(path, force=True)

    return pa.load_featurizer(options.once(options.embedding, fit))


def through_proxy(options: Options) -> tuple[Callable, list[np.ndarray], Regression | None]:
    """What embeds states, and the videos' embeddings."""
    shown, footage = TASKS[options.task].shown, videos(options)[:ROUTE_VIDEOS]
    states = drawings(options)["states"]
    if options.embedding == "true":
        mean, spread = states.mean(0), states.std(0).clip(min=0.01)

        def embed(given: np.ndarray) -> np.ndarray:
            """As the `state` featurizer does, so that cosines and distances both make sense."""
            kept = shown if "seed" in TASKS[options.task].arguments else slice(None)
            angles = 0.5 * ((given - mean) / spread)[:, kept]
            return np.float32(np.hstack([np.cos(angles), np.sin(angles)]) / angles.shape[1] ** 0.5)

        return embed, [embed(np.load(video.with_suffix(".npy"))) for video in footage], None
    encoder = featurizer(options)

    def fit(path: Path) -> None:
        filmed = [encoder.featurize(list(read_frames(video))) for video in footage]
        drawn = encoder.featurize(drawings(options)["frames"])
        torch.save((Regression(states[:, shown], drawn, np.vstack(filmed)), filmed), path)

    path = options.once(f"{options.embedding}-proxy.pt", fit)
    regression, filmed = torch.load(path, weights_only=False)  # this script's own
    return lambda given: regression.embed(given[:, shown]), filmed, regression


def read_route(options: Options) -> Path:
    footage = videos(options)[:ROUTE_VIDEOS]

    def read(path: Path) -> None:
        with options.maker() as game:
            pa.Route.from_video(footage, env=game.env, device="cpu").save(path, force=True)

    return options.once("state", read)


def rival_route(options: Options, embed: Callable, filmed: list[np.ndarray]) -> pa.Route:
    """Its checkpoints are the video's frames, one for each of the agent's steps."""
    hold = TASKS[options.task].hold
    proxy = Proxy(embed, drawings(options)["states"][0], hold)
    if options.embedding == "timerewarder":
        proxy.gap_logits = featurizer(options).gap_logits
    ways = [pa.Route.from_embeddings(each, proxy, rule=pa.Rule(every=hold)) for each in filmed]
    return pa.Route.merged([replace(w, frames=each) for w, each in zip(ways, filmed, strict=True)])


def trained(options: Options, route: pa.Route, history: list[Row]) -> Agent:
    """As `imitate` trains, with no folder."""
    flags, kind = {"true_start_only": True, **options.flags}, reward_code(options.reward)
    own = {name: flags.pop(name) for name in vars(kind.settings) if name in flags}
    reward, tuning = kind(route, **own), STATE.tuning(AgentTuning())
    with options.maker.bare() as game:
        settings = STATE.settings(game, pa.AgentSettings(**flags), route)
        interface, actions = Interface.of(game, route, settings), game.actions
    if options.embedding != "state":  # the route has no states to take these from
        states = drawings(options)["states"]
        interface = replace(interface, state=[states.mean(0), states.std(0).clip(min=0.01)])
    maker: Any = options.maker.bare  # since testing whether it can be copied takes many drawings
    training = Training(maker, reward, settings, tuning, options.seed, interface=interface)
    learner = training.learner()
    LeaderCallback(training, learner, [], Budget(steps=options.steps), history).train()
    observer = make_observer(reward, interface.space(actions), interface, tuning.observation)
    return Agent(learner.model.policy, Episodes(reward, observer), actions, interface=interface)


def cloned(options: Options, history: list[Row]) -> Agent:
    changes = {f"bco.{name}": v for name, v in options.flags.items() if name != "true_start_only"}
    asked = {"steps": options.steps, "seed": options.seed, "workers": 1, "set": changes}
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        pa.imitate(read_route(options), options.maker, out, algorithm="bco", **asked)
        history += json.loads((out / "distilled.json").read_text())["history"]
        return pa.load_agent(out)


def proxy_error(options: Options, agent: Agent, regression: Regression) -> float:
    """On the trained agent's own episodes, since that is where it would exploit an error."""
    states, frames = [], []
    with options.drawing() as game:
        for number, step in enumerate(play_steps(agent, [game], 50, 99, None, draw=False)):
            if number % 5 == 4 and len(states) < CHECKED_DRAWINGS:
                states.append(step.time_steps[0].observation[TASKS[options.task].shown])
                frames.append(game.picture(None).copy())
            elif len(states) == CHECKED_DRAWINGS:
                break
    return regression.unexplained(np.array(states), featurizer(options).featurize(frames))


def scripted(options: Options) -> list[Episode]:
    episodes = []
    with options.judging_maker.bare() as game:
        game.env.action_space.seed(0)
        for seed in range(EPISODES):
            expert = partial(TASKS[options.task].expert(), game.env)
            act = expert if options.reward == "expert" else lambda _: game.env.action_space.sample()
            episodes.append(episode := Episode())
            for each in list(played(game, act, seed))[1:]:
                episode.add_step(each.reward, 0, pa.Progress(), each.info)
    return episodes


def measured(options: Options) -> Row:
    row: Row = {"history": []}
    if options.reward in ("expert", "random"):
        episodes = scripted(options)
    else:
        if options.embedding == "state":
            route, regression = pa.Route.load(read_route(options)), None
        else:
            embed, filmed, regression = through_proxy(options)
            route = rival_route(options, embed, filmed)
        started = time.process_time()
        learned = cloned if options.reward == "bco" else partial(trained, route=route)
        agent = learned(options, history=row["history"])
        row["training_minutes"] = round((time.process_time() - started) / 60, 2)
        games = [options.judging_maker.bare() for _ in range(5)]
        episodes = play_episodes(agent, games, EPISODES, 100 + options.seed)
        if regression is not None:
            row["proxy_error"] = round(proxy_error(options, agent, regression), 3)
    notes = Path(options.work, options.task).glob(f"{options.embedding}*.json")
    row["fitting_minutes"] = sum(json.loads(note.read_text()) for note in notes)
    row["mean_score"] = round(float(np.mean([episode.score for episode in episodes])), 1)
    if episodes[0].won is not None:
        row["success"] = float(np.mean([episode.won for episode in episodes]))
    return row


if __name__ == "__main__":
    choose_renderer()
    with one_thread():
        print(json.dumps(measured(Options(**json.loads(sys.argv[1])))))
