"""Featurizers that learn from videos alone, on a robot's scene and on a scrolling track.

python benchmarks/scenes.py [--only NAME ...]

Meta-World needs `make .venv-robots/installed`, and then PYTHONPATH=.venv-robots.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, permutations
from pathlib import Path
from typing import NamedTuple

import experts
import numpy as np
import robot_baselines
import tyro
from harness import ROOT, Row, measure, table, wanted

import playalong as pa
from playalong.core.workers import one_thread
from playalong.featurizers.loading import as_featurizer
from playalong.featurizers.metrics.neighbours import nearest
from playalong.featurizers.metrics.summary import alignment_figures
from playalong.games.action_spaces import random_actions
from playalong.games.adapter import TimeStep
from playalong.games.mujoco import choose_renderer
from playalong.rewards.trials import run_trial

SEEDS, STEPS, TRAINING, HELD_OUT = (0, 1, 2), 600, 5, 4
CAR_STEPS, CAR_STRIDE = 700, 4
METHODS = {
    **{method: {"focus": False} for method in ("tdc", "vae", "forward")},
    **{method: {} for method in ("tcc", "tcn", "dinov2", "pixels")},
}
UNTRAINED = ("dinov2", "pixels")


class Video(NamedTuple):
    frames: np.ndarray
    truth: np.ndarray
    """For evaluation only: where the hand and the door are, or how the driver steers."""


@dataclass
class Options:
    results: Path = ROOT / "benchmarks" / "results" / "scenes.json"
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def door_closing(seed: int, is_expert: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    task = robot_baselines.Options("door-close", "expert", "")
    with task.drawing() as game:
        game.env.unwrapped.np_random = rng = np.random.default_rng(seed)  # which picks the layout
        noise, expert = random_actions(game, rng), experts.scripted_arm(task.task)
        act = partial(expert, game.env) if is_expert else lambda _: next(noise)
        for step in robot_baselines.played(game, act, seed):
            yield game.picture(None).copy(), step.observation[[0, 1, 2, 4, 5]]


def racing(seed: int, is_expert: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    with pa.make_game("CarRacing-v3") as env:
        frame, _ = env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(CAR_STEPS):
            action = experts.drive(env, frame) if is_expert else env.action_space.sample()
            yield frame, np.array(action[:1])
            frame, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                return


@cache
def video(task: str, seed: int, is_expert: bool = True) -> Video:
    play, stride = {"door-close": (door_closing, 1), "CarRacing": (racing, CAR_STRIDE)}[task]
    steps = islice(play(seed, is_expert), 0, None, stride)
    return Video(*map(np.array, zip(*steps, strict=True)))


def truth_explained(embeddings: list[np.ndarray], videos: list[Video]) -> float:
    """The R squared of giving each frame the truth of its nearest neighbour in another video."""
    errors = [
        np.square(videos[a].truth - videos[b].truth[nearest(embeddings[a], embeddings[b])]).mean(0)
        for a, b in permutations(range(len(videos)), 2)
    ]
    variance = np.vstack([each.truth for each in videos]).var(0)
    return float(1 - np.mean(errors, 0).sum() / variance.sum())


def share_rewarded(route: pa.Route, frames: np.ndarray) -> float:
    return run_trial(pa.CheckpointReward(route), map(TimeStep, frames)).paid / len(route)


def measured(task: str, method: str, seed: int) -> Row:
    """Each seed trains on its own videos. The held-out ones have other layouts and tracks."""
    training = [video(task, 100 * (seed + 1) + number).frames for number in range(TRAINING)]
    held_out = [video(task, number) for number in range(HELD_OUT)]
    aimless = [video(task, number, False) for number in range(HELD_OUT)]
    featurizer, started = as_featurizer(method, **METHODS[method]), time.process_time()
    featurizer.fit(training, STEPS, seed=seed, device="cpu")
    seconds = time.process_time() - started
    embeddings = [featurizer.featurize(each.frames) for each in held_out]
    route = pa.Route.from_video(training[0], featurizer, rule=pa.Rule(landmarks=False))
    expert, random = (
        float(np.mean([share_rewarded(route, each.frames) for each in videos]))
        for videos in (held_out, aimless)
    )
    return {
        **alignment_figures(embeddings),
        "truth_explained": truth_explained(embeddings, held_out),
        "checkpoints": len(route),
        "expert_share": expert,
        "random_share": random,
        "steps": featurizer.steps_trained,
        "cpu_seconds": round(seconds, 1),
    }


def main(options: Options) -> None:
    choose_renderer()
    cases = {
        f"{task}/{method}/{seed}": partial(measured, task, method, seed)
        for task in ("door-close", "CarRacing")
        for method in METHODS
        for seed in SEEDS[: 1 if method in UNTRAINED else None]
    }
    with one_thread():
        rows = measure(options.results, wanted(cases, options.only), jobs=1)
    columns = "cycle2", "kendall_tau", "truth_explained", "expert_share", "random_share"
    table(rows, (*columns, "checkpoints", "cpu_seconds"))


if __name__ == "__main__":
    main(tyro.cli(Options))
