"""Two videos against each other: their similarity matrix, matched moments and a joint video."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from playalong.core.frames import FrameFormat, evenly, prepare_frame
from playalong.core.progress import stage
from playalong.featurizers.metrics.neighbours import nearest
from playalong.visualize.drawing import label, room_for, show_frame

_MOST_FRAMES = 2000
_MOMENTS = 4
_TALLEST_VIDEO = 480


def similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Cosines between rows, after taking away the mean that the two videos share."""
    centre = (first.mean(0) + second.mean(0)) / 2
    first, second = (
        rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
        for rows in (first - centre, second - centre)
    )
    return first @ second.T


def warping_path(cost: np.ndarray) -> np.ndarray:
    """The cheapest (row, column) steps from corner to corner that never go back in time."""
    total = np.full((len(cost) + 1, cost.shape[1] + 1), np.inf)
    total[0, 0] = 0
    for row, costs in enumerate(cost.astype(np.float64), 1):
        entering = np.minimum(total[row - 1, 1:], total[row - 1, :-1]) + costs
        along = np.cumsum(costs)  # moves along a row, for all columns at once
        total[row, 1:] = along + np.minimum.accumulate(entering - along)
    path = [cost.shape]
    while path[-1] != (1, 1):
        row, column = path[-1]
        steps = [(row - 1, column - 1), (row - 1, column), (row, column - 1)]
        path.append(min(steps, key=lambda step: total[step]))
    return np.array(path[::-1]) - 1


def align(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The similarity matrix, thinned if long, and the matched (first, second) frame numbers."""
    rows, columns = evenly(len(first), _MOST_FRAMES), evenly(len(second), _MOST_FRAMES)
    matrix = similarity(first[rows], second[columns])
    path = warping_path(1 - matrix)
    return matrix, np.stack([rows[path[:, 0]], columns[path[:, 1]]], axis=1)


@stage("Aligning the videos")
def plot_alignment(
    embeddings: Sequence[np.ndarray],
    frames: Sequence[Any],
    names: Sequence[str],
    *,
    ax: Axes | None = None,
) -> Figure:
    """Draw the first two videos' similarity matrix and alignment, and frames that it pairs.

    Args:
        embeddings: A (frames, size) array for each video.
        frames: Each video, as uint8 (frames, height, width, channels).
        names: A label for each video.
        ax: A subplot to draw in, or to replace with several panels.

    Returns a matplotlib `Figure`.
    """
    matrix, path = align(*embeddings[:2])
    figure, room = room_for(ax, 12, 4.2)
    halves = room.add_gridspec(1, 2, width_ratios=(1, 1.9))
    left, right = room.add_subfigure(halves[0]), room.add_subfigure(halves[1])
    axes = left.subplots()
    extent = (-0.5, len(embeddings[1]) - 0.5, -0.5, len(embeddings[0]) - 0.5)
    image = axes.imshow(matrix, origin="lower", aspect="auto", extent=extent, cmap="Blues", vmin=0)
    left.colorbar(image, label="similarity")
    axes.plot(path[:, 1], path[:, 0], color="tab:red", lw=1)
    axes.set(ylabel=f"frame of {label(names[0])}", xlabel=f"frame of {label(names[1])}")

    chosen = np.unique(path[:, 0])
    chosen = chosen[((np.arange(_MOMENTS) + 0.5) / _MOMENTS * len(chosen)).astype(int)]
    grid = right.subplots(2, _MOMENTS)
    for number, (row, column_axes) in enumerate(zip(chosen, grid.T, strict=True), 1):
        options = path[path[:, 0] == row, 1]
        column = options[nearest(embeddings[0][[row]], embeddings[1][options])[0]]
        mark = {"boxstyle": "circle,pad=0.15", "fc": "white", "ec": "tab:red"}
        axes.text(column, row, str(number), ha="center", va="center", fontsize=8, bbox=mark)
        for video, index in enumerate((row, column)):
            show_frame(column_axes[video], frames[video][index], f"{number}: frame {index}")
    for video in range(2):
        grid[video, 0].set_ylabel(label(names[video]), fontsize=9)
    return figure


def synchronised_frames(
    embeddings: Sequence[np.ndarray], frames: Sequence[Any]
) -> Iterator[np.ndarray]:
    """The first video at its own speed, and each of the others warped to keep step with it."""
    height = min(frames[0][0].shape[0], _TALLEST_VIDEO)
    shapes = [video[0].shape for video in frames]
    sizes = [FrameFormat(max(1, round(shape[1] * height / shape[0])), height) for shape in shapes]
    in_first = np.arange(len(embeddings[0]))
    tracks = [in_first]
    for other in embeddings[1:]:
        path = align(embeddings[0], other)[1]
        rows, starts, counts = np.unique(path[:, 0], return_index=True, return_counts=True)
        tracks.append(np.interp(in_first, rows, path[starts + counts // 2, 1]).round().astype(int))
    for indices in zip(*tracks, strict=True):
        shown = zip(frames, indices, sizes, strict=True)
        yield np.hstack([prepare_frame(np.asarray(video[i]), size) for video, i, size in shown])
