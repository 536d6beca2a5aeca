"""Agents from other people's clips: `playalong imitate --minutes 20`, then 50 whole games.

python benchmarks/imitation.py [--jobs N] [--only NAME ...]
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from harness import ROOT, Row, measure, playalong, python

MINUTES, TDC_MINUTES, EPISODES = 20, 30, 50
TDC_CLIPS = ("kerkhoff.gif", "kazemipour.avi", "kapturowski.gif", "michalnand.gif", "hauf3n.mp4")
CLIPS = ("coach.gif", "victorsun.mp4", "kapturowski.gif", "hauf3n.mp4")
RECORDED = "recorded-71500.mp4"


@dataclass
class Options:
    shared: Path = ROOT.parent / "shared"
    work: Path = ROOT / "runs" / "imitation"
    results: Path = ROOT / "benchmarks" / "results" / "imitation.json"
    jobs: int = 1
    """Runs at once. Each keeps to its minutes, so more jobs means fewer steps for each."""
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""


def imitation(options: Options, clip: str, seed: int, tdc: bool = False) -> Row:
    run = options.work / f"{Path(clip).stem}-{seed}{'-tdc' * tdc}"
    command = partial(playalong, log=run.with_suffix(".log"), jobs=options.jobs)
    video = options.shared / "footage" / "montezuma" / clip
    if clip == RECORDED:
        video, actions = options.work / clip, options.shared / "actions/montezuma-71500.skip1.txt"
        look = ("--look", "uploaded", "--title-card", "--side-panel")
        if not video.exists():
            command("record", "montezuma", "--actions", actions, *look, "--out", video)
    minutes = TDC_MINUTES if tdc else MINUTES
    flags = ["--env", "montezuma", "--minutes", minutes, "--seed", seed, "--out", run]
    if tdc:
        model, clips = options.work / "tdc", [video.with_name(name) for name in TDC_CLIPS]
        if not model.exists():
            command("train", "tdc", *clips, "--env", "montezuma", "--steps", 3000, "--out", model)
        flags += ["--featurizer", model]
    trained = command("imitate", video, *flags)
    judged = command("rollout", run, "--episodes", EPISODES, "--seed", 100 + seed)
    route = trained["route"]
    scouting = route["source"]["scouting"]
    return {
        **trained["cost"],
        "agent_steps": trained["steps"],
        "route_minutes": route["source"]["minutes"],
        "featurizer_game_steps": route["featurizer_game_steps"],
        "scouting_game_steps": scouting["game_steps"],
        "audit_passed": trained["audit"]["passed"],
        "scores": judged["scores"],
    }


def baseline(options: Options, seed: int) -> Row:
    script, log = ROOT / "benchmarks" / "game_reward.py", options.work / f"baseline-{seed}.log"
    clip = options.shared / "footage" / "montezuma" / "kerkhoff.gif"
    row = python(script, clip, MINUTES, EPISODES, seed, log=log, jobs=options.jobs)
    return {**row.pop("cost"), **row}


def main(options: Options) -> None:
    runs = [("kerkhoff.gif", seed) for seed in range(4)] + [(c, 0) for c in (*CLIPS, RECORDED)]
    cases = {f"{clip} seed {seed}": partial(imitation, options, clip, seed) for clip, seed in runs}
    cases["tdc seed 0"] = partial(imitation, options, "kerkhoff.gif", 0, tdc=True)
    cases["game reward seed 0"] = partial(baseline, options, 0)
    wanted = [name for name in cases if any(part in name for part in options.only or [""])]
    rows = measure(options.results, {name: cases[name] for name in wanted}, options.jobs)
    print("| Run | 400 or more | Key | Mean score | Agent steps | CPU minutes | Peak MB |")
    print("|---" * 7 + "|")
    for name, row in rows.items():
        scores = np.array(row["scores"])
        print(
            f"| {name} | {np.mean(scores >= 400):.0%} | {np.mean(scores >= 100):.0%} | "
            f"{scores.mean():,.0f} | {row['agent_steps']:,} | {row['cpu_minutes']:.1f} | "
            f"{row['peak_megabytes']:,} |"
        )


if __name__ == "__main__":
    main(tyro.cli(Options))
