"""Aytar et al. as published on Zelda, and then with each of our changes added in turn.

python benchmarks/paper.py [--only NAME ...] [--jobs N]
"""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import tyro
from harness import ROOT, Row, measure, python, table, wanted
from video_only import model_for, videos_of

import playalong as pa
from playalong.core.process import owning_the_process
from playalong.datasets.registration.settings import RegistrationSettings
from playalong.featurizers.training.resuming import is_unfinished
from playalong.recipes.paper import PaperRecipe
from playalong.workflows.viewings import open_videos

SEEDS, EPISODES, STEPS = (0, 1, 2), 100, 100_000
LONG, LONG_STEPS, LONG_FITTING_MINUTES = "paper, long", 2_000_000, 60
PLACED_BY_MOVEMENT = replace(pa.Rule(), landmarks=False, cut_loops=False, rejoin=False, catch_up=0)
CHANGES: dict[str, dict[str, Any]] = {
    "paper": {"recipe": "paper", "reward_only": True},
    "registration": {"set": {"route.registration.recolours": True}},
    "focus": {"featurizer": "focused"},
    "placing by movement": {"rule": PLACED_BY_MOVEMENT},
    "required events": {"rule": pa.Rule()},
    "our policy and episodes": {"recipe": "game", "reward": "checkpoints", "ignore_audit": True},
    "cloning": {"reward_only": False, "true_start_only": True},
    "snapshots": {"true_start_only": False},
}
"""Arguments of `imitate`. Each row keeps the changes of the rows above it."""


@dataclass
class Options:
    work: Path = ROOT / "runs" / "video-only"
    """Videos and focused featurizers are shared with `video_only.py`."""
    results: Path = ROOT / "benchmarks" / "results" / "paper.json"
    jobs: int = 2
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""
    case: str | None = None
    """Run this case in this process, and print its row."""


def long_featurizer(work: Path, videos: list[Path]) -> Path:
    """The recipe's own featurizer, in a folder from which its training resumes."""
    made, folder = PaperRecipe().untrained("tdc", has_sound=False), work / "paper-encoder"
    if not folder.exists() or is_unfinished(folder):
        with pa.make_game("zelda") as env:
            kept_colours = RegistrationSettings(recolours=False)
            opened = open_videos(videos, made.frame_format, env, None, kept_colours)
        made.fit([each.video for each in opened], minutes=LONG_FITTING_MINUTES, save_to=folder)
    return folder


def trained(work: Path, change: str, seed: int) -> Row:
    videos, run = videos_of("zelda", work, seed), work / f"{change.replace(' ', '-')}-{seed}"
    asked: dict[str, Any] = {"steps": STEPS, "workers": 1}
    for name, changed in CHANGES.items():
        asked |= changed
        if change in (name, LONG):
            break
    if change == LONG:
        asked |= {"featurizer": long_featurizer(work, videos), "steps": LONG_STEPS, "workers": None}
    elif "featurizer" in asked:
        asked["featurizer"] = model_for(work, "zelda", "tdc", seed)[0]
    followed = videos[:1] if "featurizer" in asked else videos
    result = pa.imitate(followed, "zelda", run, seed=seed, **asked)
    judged = pa.rollout(run, episodes=EPISODES, seed=100 + seed, sharpen=False)
    return {
        "success": judged.win_rate,
        "mean_score": judged.mean_score,
        "checkpoints": result.route["checkpoints"],
        "reached": sum(judged.checkpoints) / EPISODES,
        "audit_passed": result.audit["passed"],
        "featurizer_steps": pa.Route.load(run / "route").featurizer.steps_trained,
        "steps": result.steps,
        "minutes": result.minutes,
    }


def in_own_process(options: Options, case: str) -> Row:
    flags, jobs = ("--work", options.work, "--case", case), 1 if case.startswith(LONG) else 2
    row = python(__file__, *flags, log=options.work / "paper.log", jobs=jobs)
    return {**row.pop("cost"), **row}


def main(options: Options) -> None:
    options.work.mkdir(parents=True, exist_ok=True)
    if options.case:
        change, seed = options.case.split("/")
        with owning_the_process():  # as a command does
            print(json.dumps(trained(options.work, change, int(seed))))
        return
    short = [f"{change}/{seed}" for seed in SEEDS for change in CHANGES]
    for names, jobs in ((short, options.jobs), ([f"{LONG}/0"], 1)):  # the long run has both cores
        cases = {name: partial(in_own_process, options, name) for name in names}
        rows = measure(options.results, wanted(cases, options.only), jobs)
    table(rows, ("success", "mean_score", "checkpoints", "reached", "audit_passed", "cpu_minutes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
