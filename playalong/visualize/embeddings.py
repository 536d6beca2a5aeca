"""A map of embeddings: each frame is a point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from playalong.core.errors import InputError, wrong_kind
from playalong.core.frames import evenly
from playalong.visualize.drawing import check_frames, label, names_for, new_figure, show_frame
from playalong.visualize.projection import checked, project

_THUMBNAILS = 14
_SLOTS_A_SIDE = 7
_LONGEST_TRAJECTORY = 2000
_LONGEST_LEGEND = 20


def visualize_embeddings(
    embeddings: Sequence[np.ndarray] | np.ndarray,
    *,
    projection: str = "tsne",
    colour_by: str = "video",
    trajectories: bool = False,
    frames: Sequence[Any] | None = None,
    names: Sequence[str] | None = None,
    seed: int = 0,
    ax: Axes | None = None,
) -> Figure:
    """Draw every frame of some videos as a point on a plane.

    Args:
        embeddings: A (frames, size) array for each video.
        projection: "tsne", "umap" or "pca".
        colour_by: "video" or "time".
        trajectories: Join each video's points in order.
        frames: The videos. If they are given, a few points show their thumbnails.
        names: A label for each video.
        ax: A subplot to draw in, or to replace with several panels.

    Returns a matplotlib `Figure`.
    """
    if colour_by not in ("video", "time"):
        raise InputError(f"colour_by must be video or time, not {colour_by!r}")
    videos = checked(embeddings)
    names = names_for(len(videos), names)
    if frames is not None:
        check_frames(videos, frames)
    points = project(videos, projection, seed)

    if not isinstance(ax, Axes | None):
        raise wrong_kind("ax", "a matplotlib Axes", ax)
    axes = new_figure(8, 6.5).subplots() if ax is None else ax
    figure = axes.get_figure(root=True)
    assert figure is not None
    palette = colormaps["tab10" if len(videos) <= 10 else "tab20"]
    colours = [palette(index % palette.N) for index in range(len(videos))]
    for path, own in zip(points, colours, strict=True) if trajectories else ():
        line = path[evenly(len(path), _LONGEST_TRAJECTORY)]
        axes.plot(*line.T, color=own if colour_by == "video" else "grey", lw=0.5, alpha=0.35)

    everything, lengths = np.concatenate(points), [len(path) for path in points]
    order = np.random.default_rng(seed).permutation(len(everything))  # so no video hides another
    x, y = everything[order].T
    style: dict[str, Any] = {"s": np.clip(2e4 / len(order), 2, 16), "lw": 0, "rasterized": True}
    if colour_by == "time":
        times = np.concatenate([np.linspace(0, 1, length) for length in lengths])
        dots = axes.scatter(x, y, c=times[order], zorder=2, **style)
        figure.colorbar(dots, ax=axes, label="share of the video played")
    else:
        each = np.repeat(colours, lengths, axis=0)
        axes.scatter(x, y, c=each[order], zorder=2, **style)
        keys = [Line2D([], [], color=own, marker="o", ls="") for own in colours[:_LONGEST_LEGEND]]
        labels = [label(name) for name in names[:_LONGEST_LEGEND]]
        below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 3}
        axes.legend(keys, labels, fontsize=8, frameon=False, **below)
    if frames is not None:
        _add_thumbnails(axes, points, frames)
    title = {"umap": "UMAP", "tsne": "t-SNE", "pca": "PCA"}[projection]
    axes.set(xticks=[], yticks=[], title=f"{title} of {len(everything):,} frames")
    return figure


def _add_thumbnails(axes: Axes, points: list[np.ndarray], frames: Sequence[Any]) -> None:
    """They stand in a band round the points. Each is of a point far from those before it."""
    from scipy.optimize import linear_sum_assignment

    everything = np.concatenate(points)
    low, span = everything.min(axis=0), np.maximum(np.ptp(everything, axis=0), 1e-9)
    scaled, chosen = (everything - low) / span, list[int]()
    clearance = np.full(len(scaled), np.inf)
    while len(chosen) < _THUMBNAILS and clearance.max() >= 0.16:
        chosen.append(int(clearance.argmax()))
        clearance = np.minimum(clearance, np.abs(scaled - scaled[chosen[-1]]).max(axis=1))
    chosen.sort()  # a file is read quickly only forwards
    band = 1 / (_SLOTS_A_SIDE - 2) + 0.03  # of the points' own width
    lower, upper = low - band * span, low + (1 + band) * span
    axes.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]))
    cells = np.argwhere(np.pad(np.zeros((_SLOTS_A_SIDE - 2,) * 2), 1, constant_values=1))
    centres = (cells + 0.5) / _SLOTS_A_SIDE
    places = (scaled[chosen] + band) / (1 + 2 * band)
    _, slots = linear_sum_assignment(np.linalg.norm(places[:, None] - centres, axis=2))
    starts, side = np.cumsum([0, *map(len, points)]), 0.94 / _SLOTS_A_SIDE
    for index, place, centre in zip(chosen, places, centres[slots], strict=True):
        video = int(np.searchsorted(starts, index, "right")) - 1
        link = Line2D(*np.transpose([place, centre]), color="black", lw=0.5)
        axes.add_artist(link).set_transform(axes.transAxes)
        left, bottom = centre - side / 2
        inset = axes.inset_axes((left, bottom, side, side))
        show_frame(inset, frames[video][index - starts[video]])
