"""What a featurizer or a policy attends to: where blurring the picture changes its output.

The method is that of Greydanus et al. (2018). It needs no gradients, so it suits any function.
"""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from playalong.core.errors import InputError
from playalong.core.frames import evenly
from playalong.core.progress import stage
from playalong.featurizers.base import Featurizer
from playalong.featurizers.training.footage import Span
from playalong.visualize.drawing import label, room_for, show_frame

_COLUMNS = 6


def saliency(
    function: Callable[[torch.Tensor], torch.Tensor], picture: torch.Tensor, grid: int = 20
) -> np.ndarray:
    """A (height, width) map from 0 to 1, for one `picture` shaped (..., height, width).

    `function` takes a batch of such pictures, of the same dtype, and returns a row for each.
    It is called on `grid` x `grid` copies, each blurred at one spot.
    """
    if picture.ndim < 2:
        raise InputError(f"a picture must end in (height, width), not {tuple(picture.shape)}")
    height, width = picture.shape[-2:]
    sharp = picture.detach().cpu().float()
    radius = max(height, width) / grid
    planes = sharp.reshape(-1, height, width).numpy()
    blurred = np.stack([cv2.GaussianBlur(plane, (0, 0), 1.5 * radius) for plane in planes])
    change = torch.from_numpy(blurred).reshape(sharp.shape) - sharp

    def spots(side: int) -> torch.Tensor:
        centres = (torch.arange(grid) + 0.5) * side / grid - 0.5
        return torch.exp(-(((torch.arange(side) - centres[:, None]) / (1.3 * radius)) ** 2))

    def outputs(pictures: torch.Tensor) -> torch.Tensor:
        pictures = pictures if picture.is_floating_point() else pictures.round()
        return function(pictures.to(picture)).float().reshape(len(pictures), -1).cpu()

    across = spots(width).reshape(grid, *[1] * (picture.ndim - 1), width)
    with torch.no_grad():
        unchanged = outputs(sharp[None])
        rows = [outputs(sharp + change * across * down[:, None]) for down in spots(height)]
    scores = (torch.stack(rows) - unchanged).square().sum(-1).numpy()
    scores = cv2.resize(scores, (width, height), interpolation=cv2.INTER_LINEAR)
    return scores / max(float(scores.max()), 1e-12)


def featurizer_saliency(
    featurizer: Featurizer, video: Any, index: int, grid: int = 20
) -> np.ndarray:
    def embed(stacks: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(featurizer.embed(stacks.movedim(2, -1).contiguous().numpy()))

    shape = (featurizer.frame_format, featurizer.frame_stack)
    stack = Span(video, 0, len(video)).stacks(np.array([index]), *shape)[0]
    return saliency(embed, torch.from_numpy(stack).movedim(-1, 1), grid)


def plot_saliency(
    frames: Sequence[Sequence[Any]],
    maps: Sequence[Sequence[np.ndarray]],
    names: Sequence[str],
    *,
    ax: Axes | None = None,
) -> Figure:
    """A named row for each list of frames, with each frame's map laid over it."""
    columns = max(map(len, frames))
    figure, room = room_for(ax, 1.9 * columns + 0.3, 2.1 * len(frames))
    grid = room.subplots(len(frames), columns, squeeze=False)
    for row_axes, pictures, heats, name in zip(grid, frames, maps, names, strict=True):
        for axes, picture, heat in zip(row_axes, pictures, heats, strict=False):
            show_frame(axes, picture)
            glow = np.dstack([np.broadcast_to((1, 0.9, 0), (*heat.shape, 3)), 0.75 * heat])
            axes.imshow(glow, extent=axes.images[0].get_extent())
        for axes in row_axes[len(pictures) :]:
            axes.set_axis_off()
        row_axes[0].set_ylabel(label(name), fontsize=8)
    return figure


@stage("Measuring saliency")
def plot_featurizer_saliency(
    featurizer: Featurizer, videos: Sequence[Any], names: Sequence[str], *, ax: Axes | None = None
) -> Figure:
    """Draw the parts of some frames that their embeddings depend on.

    Args:
        videos: Each video, as uint8 (frames, height, width, channels).
        names: A label for each video.
        ax: A subplot to draw in, or to replace with several panels.

    Returns a matplotlib `Figure`.
    """
    chosen = [(video, evenly(len(video), _COLUMNS)) for video in videos]
    frames = [[video[index] for index in indices] for video, indices in chosen]
    maps = [[featurizer_saliency(featurizer, video, i) for i in at] for video, at in chosen]
    return plot_saliency(frames, maps, names, ax=ax)
