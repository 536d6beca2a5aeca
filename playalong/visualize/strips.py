"""Rows of frames: nearest neighbours across videos, and a VAE's reconstructions."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from playalong.core.frames import evenly
from playalong.featurizers.metrics.neighbours import nearest
from playalong.visualize.drawing import label, room_for, show_frame

_COLUMNS = 8


@runtime_checkable
class Reconstructs(Protocol):
    def reconstruct(self, frames: Any) -> np.ndarray:
        """Each frame, redrawn from its embedding."""


def _plot_rows(rows: list[tuple[str, Any, np.ndarray]], ax: Axes | None) -> Figure:
    """Each row is a name, its pictures and their frame numbers."""
    columns = len(rows[0][2])
    figure, room = room_for(ax, 1.5 * columns + 0.3, 1.75 * len(rows))
    grid = room.subplots(len(rows), columns, squeeze=False)
    for row_axes, (name, pictures, numbers) in zip(grid, rows, strict=True):
        for axes, picture, number in zip(row_axes, pictures, numbers, strict=True):
            show_frame(axes, picture, f"frame {number}")
        row_axes[0].set_ylabel(label(name), fontsize=8)
    return figure


def plot_neighbours(
    embeddings: Sequence[np.ndarray],
    frames: Sequence[Any],
    names: Sequence[str],
    *,
    ax: Axes | None = None,
) -> Figure:
    """Draw frames of the first video, each above its nearest neighbour in every other video.

    Args:
        embeddings: A (frames, size) array for each video.
        frames: Each video, as uint8 (frames, height, width, channels).
        names: A label for each video.
        ax: A subplot to draw in, or to replace with several panels.

    Returns a matplotlib `Figure`.
    """
    queries = evenly(len(embeddings[0]), _COLUMNS)
    found = [queries, *(nearest(embeddings[0][queries], other) for other in embeddings[1:])]
    rows: list[tuple[str, Any, np.ndarray]] = []
    for name, video, numbers in zip(names, frames, found, strict=True):
        pictures = {number: video[number] for number in sorted(numbers)}  # one pass through a file
        rows.append((name, [pictures[number] for number in numbers], numbers))
    return _plot_rows(rows, ax)


def plot_reconstructions(
    vae: Reconstructs, frames: Sequence[Any], names: Sequence[str], *, ax: Axes | None = None
) -> Figure:
    """Draw frames of each video, above what a VAE redraws from their embeddings.

    Args:
        vae: Any featurizer that has `reconstruct`.
        frames: Each video, as uint8 (frames, height, width, channels).
        names: A label for each video.
        ax: A subplot to draw in, or to replace with several panels.

    Returns a matplotlib `Figure`.
    """
    rows: list[tuple[str, Any, np.ndarray]] = []
    for name, video in zip(names, frames, strict=True):
        numbers = evenly(len(video), _COLUMNS)
        originals = [video[number] for number in numbers]
        rows += [(name, originals, numbers), ("redrawn", vae.reconstruct(originals), numbers)]
    return _plot_rows(rows, ax)
