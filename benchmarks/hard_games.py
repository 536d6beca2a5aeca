"""Agents on the long routes of hard-exploration games, each beside the score that it aims at.

python benchmarks/hard_games.py [--only NAME ...]

`follow` first recovers each video's demonstration, and the minutes run from that to the saved
agent. One that is trained under sticky actions is judged under both protocols. Budgets are in
minutes, so it needs the machine alone, for about seven hours.
"""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import tyro
from footage import video_for
from harness import ROOT, Row, measure, playalong, table, wanted

HARDEST_STRETCHES = 3

EPISODES, FOLLOWING_MINUTES, DISTILLING_MINUTES = 50, 20, 15
PROTOCOLS = ("sticky", "noop")


@dataclass(frozen=True)
class Case:
    video: str  # as `video_for` takes it
    minutes: float
    aim: int | None = None  # under the protocol that it is trained for
    protocol: str = "sticky"
    seed: int = 0
    flags: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        return "-".join([Path(self.video).stem, self.protocol, str(self.seed)]) + "".join(
            self.flags
        )


TEACHER = Case("kerkhoff.gif", 15, 7200)
CASES = [
    Case("pitfall-48990.skip1", 30, 20_000),
    Case("pitfall-48990.skip1", 30, 45_000, "noop"),
    Case("montezuma-71500.skip1", 60, 20_000),
    Case("montezuma-71500.skip1", 60, 35_926, "noop"),
    Case("private-eye-100400.skip4", 15, 95_000),
    Case("private-eye-100400.skip4", 15, 98_213, "noop"),
    *(Case("kerkhoff.gif", 15, 7200, seed=seed) for seed in range(3)),
    Case("pitfall-48990.skip1", 60, 53_408, "noop", flags=("--explore",)),
    *(Case(clip, 5) for clip in ("whole/seaquest-grey", "whole/pong", "thinned/qbert")),
]


def failed(stretch: Row) -> int:
    return stretch["died"] + stretch["stalled"] + stretch["unpaid"]


@dataclass
class Options:
    work: Path = ROOT / "runs" / "hard-games"
    results: Path = ROOT / "benchmarks" / "results" / "hard_games.json"
    only: tuple[str, ...] = ()
    """Run only the cases whose names contain one of these."""
    one_core: bool = False
    """Give each case one worker and one thread, so that two can run at once."""
    share: float = 1
    """Of each case's minutes."""


def trained(options: Options, case: Case) -> Row:
    run, (video, env) = options.work / case.folder, video_for(case.video)
    command = partial(playalong, log=run.with_suffix(".log"), jobs=1 + options.one_core)
    common = ("--seed", case.seed, *("--workers", 1) * options.one_core)
    found = options.work / f"follow-{video.stem}-{case.seed}"
    if not (figures := Path(f"{found}.json")).exists():
        flags = ("--env", env, "--minutes", FOLLOWING_MINUTES, *common)
        figures.write_text(json.dumps(command("follow", video, *flags, "--out", found)))
    followed = json.loads(figures.read_text())
    minutes = round(options.share * case.minutes, 2)
    flags = ("--minutes", minutes, "--protocol", case.protocol, *common)
    made = command("imitate", found, *flags, *case.flags, "--out", run)
    row = {
        "minutes": minutes,
        "protocol": case.protocol,
        "aim": case.aim,
        **made["cost"],
        "cores": 2 - options.one_core,
        "follow": {
            name: followed[name] for name in ("minutes", "score", "search_steps", "reproduced")
        },
        "reward": made["reward"],
        "agent_steps": made["steps"],
        "survey_steps": made["survey_steps"],
        "rehearsal_steps": made["rehearsal_steps"],
        "featurizer_game_steps": made["route"]["featurizer_game_steps"],
        "beyond": made["route"]["source"].get("beyond"),
        "failures": sorted(made["failures"], key=failed, reverse=True)[:HARDEST_STRETCHES],
    }
    for protocol in PROTOCOLS if case.protocol == "sticky" else [case.protocol]:
        flags = ("--episodes", EPISODES, "--seed", 100 + case.seed, "--protocol", protocol)
        judged = command("rollout", run, *flags)
        row[protocol] = judged["mean_score"]
        row[f"{protocol}_games"] = {name: judged[name] for name in ("cut", "scores")}
    return row


def distilled(options: Options) -> Row:
    student = options.work / "distilled"
    command = partial(playalong, log=student.with_suffix(".log"), jobs=1)
    flags = ("--minutes", DISTILLING_MINUTES, "--out", student, "--force")
    taught = command("distil", options.work / TEACHER.folder, *flags)
    judged = command("rollout", student, "--episodes", EPISODES, "--seed", 100)
    row = {"minutes": DISTILLING_MINUTES, **taught["cost"], "agent_steps": taught["steps"]}
    games = {name: judged[name] for name in ("cut", "scores")}
    return {**row, "sticky": judged["mean_score"], "sticky_games": games}


def main(options: Options) -> None:
    cases = {case.folder: partial(trained, options, case) for case in CASES}
    cases["distilled"] = partial(distilled, options)
    rows = measure(options.results, wanted(cases, options.only), jobs=1)
    steps = ("agent_steps", "featurizer_game_steps", "survey_steps", "rehearsal_steps")
    table(rows, ("cores", "minutes", *PROTOCOLS, "aim", *steps, "peak_megabytes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
