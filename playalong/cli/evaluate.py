"""`playalong evaluate`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tyro

_ROWS = {
    "cycle2": ("Two-way cycle-consistency", ".1%"),
    "cycle2_within_one": ("  within one frame", ".1%"),
    "cycle3": ("Three-way cycle-consistency", ".1%"),
    "cycle3_within_one": ("  within one frame", ".1%"),
    "kendall_tau": ("Kendall's tau", ".2f"),
    "true_place": ("Neighbour at the true place", ".1%"),
    "place_auc": ("Same place or not (AUC)", ".3f"),
}

EXAMPLE = "playalong evaluate models/tdc other-videos/ --env montezuma"


@dataclass
class Options:
    model: tyro.conf.Positional[str]
    """A folder from `playalong train`; or a method, or module:name, that needs no training."""
    videos: tyro.conf.Positional[list[str]]
    """Two or more different runs, which the model was not trained on."""
    also: tuple[str, ...] = ()
    """More models to score beside it."""
    env: str | None = None
    """Register the videos onto this game first, for the model and the pixels alike."""
    featurizer: str | None = None
    """Your own code as module:name, if the saved model was made with it."""
    framerate: float | None = None
    """Thin the videos to at most this many frames a second."""
    truth: tuple[Path, ...] = ()
    """A file from `playalong record --truth` for each video, in the same order."""
    place_bytes: tuple[int, int, int] = (42, 43, 3)
    """Where the RAM in --truth holds the avatar's x, y and room. The default is Montezuma's."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.evaluate import evaluate

    return evaluate(**{key: value for key, value in asdict(options).items() if key != "json"})


def _table(figures: dict[str, Any], kind: str) -> list[str]:
    rows = figures["table"]
    methods = [row["method"] for row in rows]
    grid = [["", *(methods if len(set(methods)) == len(rows) else (row["name"] for row in rows))]]
    for key, (label, form) in _ROWS.items():
        if None not in (cells := [row[kind][key] for row in rows]):
            values = (cell if isinstance(cell, list) else [cell] for cell in cells)
            grid.append([label, *(" to ".join(format(v, form) for v in each) for each in values)])
    width = 3 + max(len(cell) for line in grid for cell in line[1:])
    return [f"{line[0]:<30}" + "".join(cell.rjust(width) for cell in line[1:]) for line in grid]


def describe(figures: dict[str, Any]) -> str:
    registered = "registered " if figures["registered"] else ""
    lines = [f"{len(figures['videos'])} {registered}videos, {sum(figures['frames']):,} frames"]
    lines += _table(figures, "figures")
    if len(figures["videos"]) > 2:
        lines += ["95% intervals, over the videos", *_table(figures, "intervals")[1:]]
    lines.append("Noise scores about 50% two-way, so never read that figure alone.")
    return "\n".join(lines)
