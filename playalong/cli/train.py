"""`playalong train`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import tyro

from playalong.cli.clips import clips

EXAMPLE = "playalong train tdc videos/ --env montezuma --out models/tdc"
GROUPS = {
    "Common options": "out env steps minutes framerate seed device force json",
    "The network": "feature_vector_size encoder frame_stack initial_size crop_size "
    "variational focus",
}


@dataclass
class Options:
    method: tyro.conf.Positional[str]
    """tdc, cmc, vae, forward, tcc, tcn, xirl, timerewarder, control, scenery, dinov2, resnet50,
    pixels, random or noise. Also an installed plug-in, or your own as module:name."""
    videos: tyro.conf.Positional[list[str]]
    """Video files, folders or datasets."""
    out: Path
    """The model's folder. Unfinished training there resumes. TensorBoard logs go to OUT-logs."""
    env: str | None = None
    """Register the videos onto this game. tdc, cmc and control also play it."""
    steps: int | None = None
    """Training steps: by default 2,000, or 1,000 for vae and forward, and 400 for a ResNet."""
    minutes: float | None = None
    """Stop training after this long."""
    framerate: float | None = None
    """Thin the videos to at most this many frames a second."""
    key: str | None = None
    """Where HDF5 files keep the pictures, such as image, if they have several cameras."""
    feature_vector_size: int | None = None
    """The embedding's length. By default the method's own, which is 1,024 for tdc."""
    encoder: Literal["small", "paper"] | None = None
    """tdc, cmc: small (the default) suits a CPU; paper is the paper's network and recipe."""
    frame_stack: int | None = None
    """tdc, cmc: frames in one input. By default 1, or 4 with the paper's encoder."""
    initial_size: int | None = None
    """tdc, cmc: the side that frames are resized to. By default 84, or the paper's 140."""
    crop_size: int | None = None
    """tdc, cmc: the side that they are then cropped to. By default 80, or the paper's 128."""
    variational: bool = False
    """tdc, cmc: train on samples from a distribution, and embed by its mean."""
    focus: bool = True
    """tdc, cmc, vae, forward: embed the whole scene, and not only the thing that goes furthest."""
    play_steps: int | None = None
    """tdc, cmc, control: steps of own play with --env. By default 60,000, or 12,000 for control."""
    batches_per_step: int | None = None
    """Batches that each process averages for one step: 1 by default."""
    seed: int = 0
    """Decides the weights, batches and play."""
    device: str = "auto"
    """A torch device, such as cpu or cuda."""
    force: bool = False
    """Replace the model in OUT, once the new one is finished."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any] | None:
    from playalong.workflows.train import train

    given = {k: v for k, v in asdict(options).items() if v is not None and v is not False}
    if not given.pop("focus", False):
        given["focus"] = False
    given["videos"] = clips(options.videos, key=given.pop("key", None))
    return train(**{name: value for name, value in given.items() if name != "json"})


def describe(figures: dict[str, Any]) -> str:
    lines = [
        f"{figures['model']}: {figures['method']}, {figures['steps']:,} steps on "
        f"{figures['frames']:,} frames, in {figures['seconds']:.0f} s"
    ]
    if figures["validation"]:
        parts = (f"{name} {value:.3g}" for name, value in figures["validation"].items())
        lines.append(f"Validation: {', '.join(parts)}")
    if figures["logs"]:
        lines.append(f"TensorBoard logs: {figures['logs']}")
    return "\n".join(lines)
