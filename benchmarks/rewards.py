"""Every reward on one route with one network, and then what each kind of help adds.

python benchmarks/rewards.py [--only NAME ...] [--jobs N]
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tyro
from footage import video_for
from harness import ROOT, Row, measure, playalong, search_steps, table, wanted

import playalong as pa
from playalong.rewards.registry import REWARDS

EPISODES = 30
HELPED_SHARE = 1 / 3  # of the steps; with them all, the reward alone leaves nothing to add
DOOR_SCORE = 400  # Montezuma's key and first door


class Task(NamedTuple):
    video: str
    steps: int
    seeds: tuple[int, ...]
    end: float | None = None  # seconds


TASKS = {
    "zelda": Task("zelda", 150_000, (0, 1, 2)),
    "montezuma": Task("kerkhoff.gif", 300_000, (0,), 6),
}
HELP: dict[str, tuple[object, ...]] = {
    "no help": ("--reward-only",),
    "search": ("--no-cloning", "--true-start-only"),
    "search and cloning": ("--true-start-only",),
    "search and snapshots": ("--no-cloning",),
    "all three": (),
}


@dataclass
class Options:
    work: Path = ROOT / "runs" / "rewards"
    results: Path = ROOT / "benchmarks" / "results" / "rewards.json"
    jobs: int = 2
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def route_for(options: Options, game: str) -> Path:
    """Planned once, with no search, so that every reward has the same featurizer."""
    if not (folder := options.work / f"{game}-route").exists():
        video, env = video_for(TASKS[game].video)
        pa.Route.from_video(pa.Clip(video, end=TASKS[game].end), env=env).save(folder)
    return folder


def train(options: Options, case: str, game: str, seed: int, kind: str) -> Row:
    run = options.work / case.replace(" ", "-")
    command = partial(playalong, log=run.with_suffix(".log"), jobs=options.jobs)
    steps = round(TASKS[game].steps * (HELPED_SHARE if kind in HELP else 1))
    flags = HELP.get(kind, ("--reward-only", "--reward", kind))
    flags += ("--steps", steps, "--seed", seed, "--workers", 1, "--out", run)
    trained = command("imitate", route_for(options, game), "--env", game, *flags)
    judged = command("rollout", run, "--episodes", EPISODES, "--seed", 100 + seed, "--no-sharpen")
    left_room = float(np.mean(np.array(judged["scores"]) >= DOOR_SCORE))
    return {
        "success": left_room if game == "montezuma" else judged["win_rate"],
        "mean_score": judged["mean_score"],
        "checkpoint": float(np.mean(judged["checkpoints"])),
        "checkpoints": trained["route"]["checkpoints"],
        "audit_passed": trained["audit"]["passed"],
        "returns": {run["name"]: run["imitation_return"] for run in trained["audit"]["runs"]},
        "steps": trained["steps"],
        "featurizer_game_steps": trained["route"]["featurizer_game_steps"],
        "search_steps": search_steps(trained["route"]),
        **trained["cost"],
    }


def main(options: Options) -> None:
    cases = {
        (case := f"{game}/{kind} seed {seed}"): partial(train, options, case, game, seed, kind)
        for game, task in TASKS.items()
        for seed in task.seeds
        for kind in (*REWARDS.names, *HELP)
    }
    cases = wanted(cases, options.only)
    for game in {case.partition("/")[0] for case in cases}:
        route_for(options, game)
    rows = measure(options.results, cases, options.jobs)
    table(rows, ("success", "mean_score", "audit_passed", "search_steps", "wall_minutes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
