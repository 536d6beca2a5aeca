"""`playalong label`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tyro

from playalong.cli.clips import clips
from playalong.cli.env_options import EnvArgs, keywords_of

EXAMPLE = "playalong label runs/car more-laps/ --out labels"


@dataclass
class Options:
    model: tyro.conf.Positional[Path]
    """A folder from `playalong imitate --algorithm bco`."""
    videos: tyro.conf.Positional[list[str]]
    """Video files, or folders of them."""
    out: Path
    """The folder for the action files, one for each video."""
    env: str | None = None
    """The game, if not the one that the model names."""
    env_arg: EnvArgs = field(default_factory=list)
    """A keyword for gym.make. It can be repeated."""
    steps_per_frame: float | None = None
    """The env's steps for each frame of the videos. 1 by default, or measured in a control task."""
    force: bool = False
    """Replace action files that are there."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.label import label

    return label(**{**keywords_of(options), "videos": clips(options.videos)})


def describe(figures: dict[str, Any]) -> str:
    return "\n".join(
        f"{row['video']}: {row['length']:,} actions, in {row['actions']}"
        for row in figures["videos"]
    )
