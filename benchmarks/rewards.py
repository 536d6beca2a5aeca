"""What each kind of help adds to the checkpoint reward.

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

EPISODES = 30
DOOR_SCORE = 400  # Montezuma's key and first door


class Task(NamedTuple):
    video: str
    steps: int  # a third of what `baselines.py` gives, with which the reward alone is enough
    seeds: tuple[int, ...]
    end: float | None = None  # seconds


TASKS = {
    "zelda": Task("zelda", 50_000, (0, 1, 2)),
    "montezuma": Task("kerkhoff.gif", 100_000, (0,), 6),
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


def route_for(work: Path, game: str) -> Path:
    """Planned once, with no search, so that every reward has the same featurizer."""
    if not (folder := work / f"{game}-route").exists():
        video, env = video_for(TASKS[game].video)
        pa.Route.from_video(pa.Clip(video, end=TASKS[game].end), env=env).save(folder)
    return folder


def train(options: Options, case: str, game: str, seed: int, kind: str) -> Row:
    run = options.work / case.replace(" ", "-")
    command = partial(playalong, log=run.with_suffix(".log"), jobs=options.jobs)
    flags = (
        *HELP[kind],
        "--steps",
        TASKS[game].steps,
        "--seed",
        seed,
        "--workers",
        1,
        "--out",
        run,
    )
    trained = command("imitate", route_for(options.work, game), "--env", game, *flags)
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
        for kind in HELP
    }
    cases = wanted(cases, options.only)
    for game in {case.partition("/")[0] for case in cases}:
        route_for(options.work, game)
    rows = measure(options.results, cases, options.jobs)
    table(rows, ("success", "mean_score", "audit_passed", "search_steps", "wall_minutes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
