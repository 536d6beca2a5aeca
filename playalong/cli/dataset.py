"""`playalong dataset`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from playalong.cli.clips import clips

EXAMPLE = "playalong dataset videos/ --out datasets/first --framerate 15"
GROUPS = {
    "Common options": "out framerate width height grey force json",
    "Reading the videos": "start end crop key",
}


@dataclass
class Options:
    videos: Annotated[tyro.conf.Positional[list[str]], tyro.conf.arg(metavar="VIDEOS...")]
    """Video files, folders of videos or numbered images, or saved datasets."""
    out: Path
    """The folder to write."""
    framerate: float | None = None
    """Frames a second, chosen by timestamp. By default every frame is kept."""
    width: int | None = None
    """In pixels: 92 by default, or a saved dataset's own."""
    height: int | None = None
    """In pixels: 92 by default, or a saved dataset's own."""
    grey: bool = False
    """One channel instead of three."""
    start: tuple[str, ...] = ()
    """Seconds or M:S. One value for all videos, or one for each with - for none."""
    end: tuple[str, ...] = ()
    """Seconds or M:S, given like --start."""
    crop: tuple[str, ...] = ()
    """X,Y,WIDTH,HEIGHT in pixels, given like --start."""
    key: str | None = None
    """Where HDF5 files keep the pictures, such as image, if they have several cameras."""
    workers: int | None = None
    """Videos decoded at once on this machine. By default one a core."""
    ray: str | None = None
    """Decode on the Ray cluster at this address. Its machines must share the videos and --out."""
    force: bool = False
    """Replace a dataset at --out."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.dataset import make_dataset

    return make_dataset(
        clips(options.videos, options.start, options.end, options.crop, options.key),
        options.out,
        framerate=options.framerate,
        width=options.width,
        height=options.height,
        grey=options.grey or None,
        workers=options.workers,
        ray=options.ray,
        force=options.force,
    )


def describe(figures: dict[str, Any]) -> str:
    lines = [
        f"{video['frames']:>9,} frames{', sound' if video['sound'] else '':<7}  {video['name']}"
        for video in figures["videos"]
    ]
    problems = f"; {len(figures['problems'])} warning(s)" if figures["problems"] else ""
    colour = "grey" if figures["grey"] else "colour"
    summary = (
        f"{figures['dataset']}: {len(lines)} video(s), {figures['frames']:,} "
        f"{colour} frames of {figures['width']}x{figures['height']}"
    )
    return "\n".join([*lines, summary + problems])
