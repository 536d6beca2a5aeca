"""Agents on the long routes of hard-exploration games, each beside the score that it aims at.

python benchmarks/hard_games.py [--only NAME ...]

Budgets are in minutes, so it needs the machine alone, for about five hours.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import imitation
import tyro
from harness import ROOT, Row, measure, playalong, table, wanted
from imitation import Case

TEACHER = Case("kerkhoff.gif", 15, seed=1)
AIMS = {
    **{Case("kerkhoff.gif", 15, seed): 7000 for seed in range(3)},
    Case("montezuma-71500.skip1", 90): 20_000,
    Case("private-eye-100400.skip4", 30): 69_571,
    Case("pitfall-48990.skip1", 30): 6464,
    Case("thinned/venture", 15): 600,
    Case("hauf3n.mp4", 30, flags=("--explore",)): 4743,
    Case("kerkhoff.gif", 2): None,
}
DISTILLING_MINUTES = 15


@dataclass
class Options(imitation.Options):
    work: Path = ROOT / "runs" / "hard-games"
    results: Path = ROOT / "benchmarks" / "results" / "hard_games.json"


def trained(options: Options, case: Case) -> Row:
    return {**imitation.imitation(options, case), "aim": AIMS[case]}


def distilled(options: Options) -> Row:
    student = options.work / "distilled"
    command = partial(playalong, log=student.with_suffix(".log"), jobs=1)
    flags = ("--minutes", DISTILLING_MINUTES, "--out", student, "--force")
    taught = command("distil", options.work / TEACHER.folder, *flags)
    judged = command("rollout", student, "--episodes", TEACHER.episodes, "--seed", 100)
    row = {"minutes": DISTILLING_MINUTES, **taught["cost"], "agent_steps": taught["steps"]}
    return {**row, **{name: judged[name] for name in ("mean_score", "cut", "scores")}}


def main(options: Options) -> None:
    cases = {case.folder: partial(trained, options, case) for case in AIMS}
    cases["distilled"] = partial(distilled, options)
    rows = measure(options.results, wanted(cases, options.only), jobs=1)
    steps = ("agent_steps", "featurizer_game_steps", "scouting_game_steps")
    table(rows, ("minutes", "mean_score", "aim", "left_room_1", *steps, "peak_megabytes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
