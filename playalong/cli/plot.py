"""`playalong plot`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import tyro

EXAMPLE = "playalong plot models/tdc a.mp4 b.mp4 --kind alignment --out alignment.png"
GROUPS = {
    "Common options": "out kind env framerate force json",
    "For a map": "projection colour_by trajectories thumbnails seed",
}


@dataclass
class Options:
    model: tyro.conf.Positional[str]
    """A folder from `playalong train`; or a method, or module:name, that needs no training."""
    videos: tyro.conf.Positional[list[str]]
    """Video files, folders or datasets."""
    out: Path
    """A .png, .svg, .pdf or .jpg; .html for an interactive map; a video file for an alignment
    played side by side; a folder for projector."""
    kind: Literal["map", "alignment", "neighbours", "saliency", "reconstructions", "projector"] = (
        "map"
    )
    """What to draw."""
    env: str | None = None
    """Register the videos onto this game first."""
    featurizer: str | None = None
    """Your own code as module:name, if the saved model was made with it."""
    framerate: float | None = None
    """Thin the videos to at most this many frames a second."""
    projection: Literal["tsne", "umap", "pca"] = "tsne"
    """map: how embeddings are laid out."""
    colour_by: Literal["video", "time"] = "video"
    """map: what a point's colour says."""
    trajectories: bool = False
    """map: join each video's points in order."""
    thumbnails: bool = False
    """map: show a few frames at their points."""
    seed: int = 0
    """Decides the layout."""
    force: bool = False
    """Replace an existing output."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.plot import plot

    return plot(**{key: value for key, value in asdict(options).items() if key != "json"})


def describe(figures: dict[str, Any]) -> str:
    line = f"{figures['out']}: {figures['kind']} of {figures['frames']:,} frames"
    if figures["kind"] == "projector":
        line += f"\nOpen it with: tensorboard --logdir {figures['out']}"
    return line
