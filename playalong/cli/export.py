"""`playalong export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

EXAMPLE = "playalong export follows/pong --format minari --out data/pong-v0"


@dataclass
class Options:
    follows: Annotated[tyro.conf.Positional[list[Path]], tyro.conf.arg(metavar="FOLLOWS...")]
    """Folders that `playalong follow` wrote, or folders of those."""
    out: Path
    """The file or folder to write. For minari, it is named as the dataset, such as data/pong-v0."""
    format: Literal["npz", "minari", "lerobot"] = "npz"
    """minari and lerobot need the extras of the same names."""
    env: str | None = None
    """The game, if it is your own."""
    include_unreproduced: bool = False
    """Also write the runs that did not reproduce their videos. The file marks them."""
    force: bool = False
    """Replace an earlier export."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.export import export

    return export(**{key: value for key, value in vars(options).items() if key != "json"})


def describe(figures: dict[str, Any]) -> str:
    rows = zip(figures["follows"], figures["returns"], figures["reproduced"], strict=True)
    lines = [
        f"{name}: a return of {total:,.10g}{'' if shown else ' (not known to reproduce its video)'}"
        for name, total, shown in rows
    ]
    summary = f"{len(lines)} episode(s), {figures['steps']:,} steps"
    lines += [f"Left out, as not known to reproduce its video: {n}" for n in figures["left_out"]]
    return "\n".join([*lines, f"{figures['out']}: {summary} at frame skip {figures['frameskip']}"])
