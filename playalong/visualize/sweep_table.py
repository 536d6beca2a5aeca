"""A sweep's table and plot."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.intervals import confidence_interval
from playalong.core.lines import as_text
from playalong.core.storage import atomic_file
from playalong.visualize.drawing import label, new_figure

Row = dict[str, Any]
_KEYS = ("clip", "featurizer", "reward", "rule")
_COLUMNS = (
    *("clip", "featurizer", "seeds", "mean_score", "low", "high", "steps", "minutes"),
    *("reward", "win_rate", "audits_passed", "games_cut", "rule", "hints"),
)


def _group(runs: list[Row], row: Row) -> list[Row]:
    return [run for run in runs if all(run[name] == row[name] for name in _KEYS)]


def summarise_runs(runs: list[Row]) -> list[Row]:
    """A row for each clip, featurizer, reward and rule, with means over its seeds."""
    table = []
    for keys in dict.fromkeys(tuple(run[name] for name in _KEYS) for run in runs):
        row = dict(zip(_KEYS, keys, strict=True))
        group = _group(runs, row)
        low, high = confidence_interval([run["mean_score"] for run in group])
        means = {
            name: float(np.mean([run[name] for run in group]))
            for name in ("mean_score", "steps", "minutes")
        }
        wins = [run["win_rate"] for run in group]
        row |= {"seeds": len(group), **means, "low": low, "high": high}
        row["win_rate"] = (
            None if wins == [None] * len(wins) else np.mean([w or 0 for w in wins]).item()
        )
        row["hints"] = all(run.get("hints", True) for run in group)
        row["audits_passed"] = sum(run["audit_passed"] for run in group)
        # Rows of version 1 did not count them.
        row["games_cut"] = (
            sum(run["cut"] for run in group) if all("cut" in r for r in group) else "?"
        )
        table.append(row)
    return table


def write_table(path: Path, table: list[Row]) -> None:
    with (
        atomic_file(path, force=True) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows(
            [_COLUMNS, *([_cell(row[c]) for c in _COLUMNS] for row in table)]
        )


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4)
    return as_text(value) if isinstance(value, str) else value


def row_name(row: Row, shown: Callable[[str], str] = str) -> str:
    return ", ".join(shown(row[key]) for key in _KEYS if key != "rule" or row[key] != "default")


def write_plot(path: Path, table: list[Row], runs: list[Row]) -> None:
    """The final scores, and under them each seed's learning curve in the same colour."""
    heights = 1.4 + 0.45 * len(table), 3
    figure = new_figure(9, sum(heights))
    axes, curves = figure.subplots(2, height_ratios=heights)
    for line, row in enumerate(table):
        colour, group = f"C{line}", _group(runs, row)
        scores = [run["mean_score"] for run in group]
        axes.plot(scores, [line] * len(scores), "|", color="grey", markersize=12)
        if row["low"] is not None:
            axes.plot([row["low"], row["high"]], [line, line], color=colour)
        axes.plot(row["mean_score"], line, "o", color=colour)
        for curve in filter(None, (run.get("curve") for run in group)):
            curves.plot(*np.transpose(curve), ".-", color=colour, linewidth=1, markersize=2)
    names = [
        row_name(row, label) + "\n(failed the audit)" * (row["audits_passed"] < row["seeds"])
        for row in table
    ]
    axes.set_yticks(range(len(table)), names)
    axes.set_ylim(max(len(table), 1) - 0.5, -0.5)
    axes.set_xlabel("score: each seed, their mean, and its 95% interval")
    curves.set(xlabel="agent steps", ylabel="score of training episodes\nfrom the true start")
    with atomic_file(path, force=True) as scratch:
        figure.savefig(scratch, dpi=120)
