"""The regression benchmark: six videos and three seeds, with budgets in steps.

python benchmarks/regression.py --label NAME [--code FOLDER] [--only NAME ...] [--flags="..."]

Each run has one core, so its score does not depend on the machine's load. `--code` is a frozen
copy of the project, such as a clone of a release. One label takes about an hour on two cores.
"""

import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from footage import video_for
from harness import ROOT, Row, measure, playalong, search_steps, table, wanted

from playalong.core.intervals import confidence_interval

EPISODES = 30
DOOR_SCORE = 400  # in Montezuma's Revenge, the first key and the first door


@dataclass(frozen=True)
class Case:
    video: str  # as `video_for` takes it
    steps: int
    flags: tuple[str, ...] = ()


CASES = {
    "hauf3n": Case("hauf3n.mp4", 200_000),
    "doorkey": Case("doorkey", 60_000),
    "zelda": Case("zelda", 200_000),
    "kerkhoff": Case("kerkhoff.gif", 400_000),
    "private-eye": Case("private-eye-100400.skip4", 300_000),
    "pitfall": Case("pitfall-48990.skip1", 300_000, ("--end", "180")),
}


@dataclass
class Options:
    label: str
    """What is measured, such as a release or an ablation. Each label has its own rows."""
    code: Path = ROOT
    flags: str = ""
    """More flags for `imitate`, as in --flags="--set agent.timed.practice.own_share=0"."""
    routes: str | None = None
    """Reuse the routes that this label's runs made, so that only the training differs."""
    agents: str | None = None
    """Reuse this label's agents, and give the flags to `rollout`, so that only the play differs."""
    seeds: tuple[int, ...] = (0, 1, 2)
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""
    jobs: int = 2
    work: Path = ROOT / "runs" / "regression"
    results: Path = ROOT / "benchmarks" / "results" / "regression.json"


def trained(options: Options, name: str, seed: int) -> Row:
    case, run = CASES[name], options.work / options.label / f"{name}-{seed}"
    video, env = video_for(case.video)
    cut = case.flags
    if options.routes is not None:
        video, cut = options.work / options.routes / run.name / "route", ()
    command = partial(playalong, log=run.with_suffix(".log"), jobs=2, code=options.code)
    flags = ("--env", env, "--steps", case.steps, "--seed", seed, "--workers", 1, "--force")
    made = command("imitate", video, "--out", run, *flags, *cut, *shlex.split(options.flags))
    judged = command("rollout", run, "--episodes", EPISODES, "--seed", 100 + seed)
    route = made["route"]
    row = {
        "label": options.label,
        "case": name,
        "seed": seed,
        "flags": options.flags,
        "cpu_minutes": made["cost"]["cpu_minutes"],
        "agent_steps": made["steps"],
        "featurizer_game_steps": route["featurizer_game_steps"],
        "search_steps": search_steps(route),
        "checkpoints": route["checkpoints"],
        "audit_passed": made["audit"]["passed"],
        **{key: judged[key] for key in ("mean_score", "win_rate", "cut", "scores")},
    }
    if env == "montezuma":
        is_past = np.array(judged["checkpoints"]) > route["first_room"]
        row["left_room_1"] = float(np.mean(is_past & (np.array(judged["scores"]) >= DOOR_SCORE)))
    return row


def replayed(options: Options, name: str, seed: int) -> Row:
    run = options.work / str(options.agents) / f"{name}-{seed}"
    flags = ("--episodes", EPISODES, "--seed", 100 + seed, *shlex.split(options.flags))
    judged = playalong(
        "rollout", run, *flags, log=run.with_suffix(".log"), jobs=2, code=options.code
    )
    figures = {key: judged[key] for key in ("mean_score", "win_rate", "cut", "scores")}
    return {"label": options.label, "case": name, "seed": seed, "flags": options.flags, **figures}


def summarised(rows: list[Row]) -> Row:
    """The mean over seeds, with its 95% confidence interval."""
    scores = [row["mean_score"] for row in rows]
    low, high = confidence_interval(scores)
    averaged = ("win_rate", "left_room_1", "search_steps", "cpu_minutes")
    return {
        "mean_score": float(np.mean(scores)),
        "interval": None if low is None else f"{low:,.5g} to {high:,.5g}",
        "seeds": ", ".join(f"{score:,.5g}" for score in scores),
        **{
            key: float(np.mean([row[key] for row in rows]))
            for key in averaged
            if rows[0].get(key) is not None
        },
    }


def main(options: Options) -> None:
    runs = {
        f"{options.label} {name} {seed}": partial(
            replayed if options.agents else trained, options, name, seed
        )
        for name in wanted(CASES, options.only)
        for seed in options.seeds
    }
    groups: dict[str, list[Row]] = {}
    for row in measure(options.results, runs, options.jobs).values():
        groups.setdefault(f"{row['case']}, {row['label']}", []).append(row)
    columns = ("mean_score", "interval", "seeds", "win_rate", "left_room_1", "search_steps")
    table({name: summarised(groups[name]) for name in sorted(groups)}, (*columns, "cpu_minutes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
