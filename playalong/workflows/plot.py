"""`playalong plot`: one picture, video, page or export of a featurizer's embeddings."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from playalong.core.errors import InputError, require_path
from playalong.core.locks import sole_use_of
from playalong.core.storage import (
    PathLike,
    atomic_file,
    check_file_is_free,
    check_folder_is_free,
    write_page,
)
from playalong.datasets.video.decode import UNTIMED_FRAMERATE
from playalong.datasets.video.encode import write_video
from playalong.featurizers.base import Featurizer
from playalong.featurizers.loading import FeaturizerSource
from playalong.games.maker import GameMaker, GameSource
from playalong.visualize import alignment, projector, strips
from playalong.visualize.embeddings import visualize_embeddings
from playalong.visualize.explorer import explorer_page
from playalong.visualize.projection import checked, project
from playalong.visualize.saliency import plot_featurizer_saliency
from playalong.workflows.viewings import OriginalFrames, Viewing, open_game, open_model, open_videos

_PICTURES = (".png", ".svg", ".pdf", ".jpg")
_VIDEOS = (".mp4", ".mkv", ".webm", ".gif")
_SUFFIXES = {
    "map": (*_PICTURES, ".html"),
    "alignment": (*_PICTURES, *_VIDEOS),
    "neighbours": _PICTURES,
    "saliency": _PICTURES,
    "reconstructions": _PICTURES,
}


def plot(
    model: FeaturizerSource,
    videos: Any,
    out: PathLike,
    *,
    kind: str = "map",
    env: GameSource | GameMaker | None = None,
    featurizer: FeaturizerSource | None = None,
    framerate: float | None = None,
    projection: str = "tsne",
    colour_by: str = "video",
    trajectories: bool = False,
    thumbnails: bool = False,
    seed: int = 0,
    force: bool = False,
) -> dict[str, Any]:
    """`kind` says what to draw, and the suffix of `out` in which form.

    `featurizer` is your own code, for a saved `model` that was made with it.
    """
    require_path(out=out)
    with sole_use_of(out):
        _check_output(out, kind, force)
        with open_game(env) as game:
            opened = open_model(model, featurizer, game)
            if kind == "reconstructions" and not isinstance(opened, strips.Reconstructs):
                raise InputError(
                    f"{opened.method}: cannot redraw frames; only a vae reconstructs, "
                    "or your own featurizer with a `reconstruct` method"
                )
            viewings = open_videos(videos, opened.frame_format, game, framerate)
        look = {
            "projection": projection,
            "seed": seed,
            "colour_by": colour_by,
            "trajectories": trajectories,
        }
        return _draw(opened, viewings, out, kind, look, thumbnails, force)


def _draw(
    featurizer: Featurizer,
    viewings: list[Viewing],
    out: PathLike,
    kind: str,
    look: dict[str, Any],
    thumbnails: bool,
    force: bool,
) -> dict[str, Any]:
    suffix = Path(out).suffix.lower()
    seen = [viewing.video for viewing in viewings]
    names = _short_names([video.name for video in seen])
    if kind in ("alignment", "neighbours") and len(seen) < 2:
        raise InputError(f"{seen[0].name}: {kind} needs at least one more video")
    figures = {"out": str(out), "kind": kind, "videos": len(seen), "frames": sum(map(len, seen))}

    if kind == "saliency":
        _save(plot_featurizer_saliency(featurizer, seen, names), out, force)
        return figures
    if kind == "reconstructions" and isinstance(featurizer, strips.Reconstructs):
        _save(strips.plot_reconstructions(featurizer, seen, names), out, force)
        return figures

    embeddings = checked([featurizer.featurize(video) for video in seen])
    shown: list[Any] = seen
    if kind != "projector" and suffix != ".html":  # those hold thousands, and so small ones
        shown = [OriginalFrames(viewing) for viewing in viewings]
    if kind == "projector":
        projector.write_projector(out, embeddings, shown, names, force)
    elif suffix == ".html":
        points = project(embeddings, look["projection"], look["seed"])
        write_page(out, explorer_page(points, shown, names), force)
    elif suffix in _VIDEOS:
        pictures = alignment.synchronised_frames(embeddings, shown)
        write_video(out, pictures, _framerate(seen[0].times), force=force)
    elif kind == "map":
        frames = shown if thumbnails else None
        figure = visualize_embeddings(embeddings, frames=frames, names=names, **look)
        _save(figure, out, force)
    else:
        draw = alignment.plot_alignment if kind == "alignment" else strips.plot_neighbours
        _save(draw(embeddings, shown, names), out, force)
    return figures


def _check_output(out: PathLike, kind: str, force: bool) -> None:
    if kind == "projector":
        check_folder_is_free(out, projector.KIND, force)
        return
    if kind not in _SUFFIXES:
        raise InputError(f"kind must be one of {', '.join(_SUFFIXES)} or projector, not {kind!r}")
    suffix = Path(out).suffix.lower()
    if suffix not in _SUFFIXES[kind]:
        raise InputError(f"{out}: for {kind}, the name must end in {', '.join(_SUFFIXES[kind])}")
    check_file_is_free(out, force)


def _short_names(paths: list[str]) -> list[str]:
    names = [Path(path).name for path in paths]
    return names if len(set(names)) == len(names) else paths


def _framerate(times: np.ndarray | None) -> float:
    if times is None or times[-1] <= times[0]:
        return UNTIMED_FRAMERATE
    return round(float((len(times) - 1) / (times[-1] - times[0])), 2)


def _save(figure: Figure, out: PathLike, force: bool) -> None:
    with atomic_file(out, force) as scratch:
        figure.savefig(scratch)
