"""`playalong download`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

EXAMPLE = "playalong download list.txt --out videos"


@dataclass
class Options:
    url_list: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="LIST")]
    """A text file with lines of `URL [first last] [# comment]`: playlist positions from 1."""
    out: Path
    """The folder for the videos. Run the same command again to resume."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.download import download

    return download(options.url_list, options.out)


def describe(figures: dict[str, Any]) -> str:
    failed = [f"failed: line {item['line']}, {item['url']}" for item in figures["failed"]]
    summary = f"{figures['folder']}: {len(figures['videos'])} video(s), {len(failed)} failed"
    return "\n".join([*figures["videos"], *failed, summary])


def exit_code(figures: dict[str, Any]) -> int:
    return 1 if figures["failed"] else 0
