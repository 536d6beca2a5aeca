"""`playalong evaluate`: how well a featurizer aligns different videos, beside raw pixels."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from playalong.core.errors import InputError
from playalong.core.progress import stage
from playalong.core.storage import PathLike
from playalong.datasets.truth import NO_GAME, read_truth
from playalong.featurizers.base import Featurizer
from playalong.featurizers.baselines import PixelFeaturizer
from playalong.featurizers.loading import FeaturizerSource
from playalong.featurizers.metrics.summary import Samples, intervals, means, sample_metrics
from playalong.featurizers.training.footage import Span
from playalong.games.maker import GameMaker, GameSource
from playalong.workflows.result import Result
from playalong.workflows.viewings import Viewing, open_game, open_model, open_videos

MONTEZUMA_PLACE_BYTES = (42, 43, 3)
_MOST_FRAMES = 3000  # a video; the metrics compare every frame with every other
_BATCH = 128


@stage("Evaluating")
def evaluate(
    model: FeaturizerSource,
    videos: Any,
    *,
    also: Sequence[FeaturizerSource] = (),
    env: GameSource | GameMaker | None = None,
    featurizer: FeaturizerSource | None = None,
    framerate: float | None = None,
    truth: Sequence[PathLike] = (),
    place_bytes: tuple[int, int, int] = MONTEZUMA_PLACE_BYTES,
) -> Result:
    """Score how well a featurizer aligns videos of one task, beside plain pixels.

    Args:
        model: A featurizer, or the folder of a saved one.
        also: More models, which are scored on the same frames.
        env: The game to register the videos onto.
        featurizer: Your own code, for a saved `model` that was made with it.
        framerate: Thin the videos to at most this many frames a second.
        truth: A file from `record --truth` for each video.
        place_bytes: The RAM addresses of the avatar's x, y and room in those files.

    Returns the figures that `--json` prints. Raises InputError for unreadable input.
    """
    also = also if isinstance(also, list | tuple) else [also]  # type: ignore[list-item]
    places = [read_places(path, place_bytes) for path in truth]
    with open_game(env) as game:
        featurizer = open_model(model, featurizer, game)
        others = [open_model(other, None, game) for other in also]
        viewings = open_videos(videos, featurizer.frame_format, game, framerate)
        _check(viewings, truth, places)
        usable = [viewing.source for viewing in viewings]
        sized = {featurizer.frame_format: viewings}
        rows = []
        models = (featurizer, *others, PixelFeaturizer())
        for source, each in zip((model, *also, "pixels"), models, strict=True):
            if each.frame_format not in sized:
                sized[each.frame_format] = open_videos(usable, each.frame_format, game, framerate)
            samples = _sample(each, sized[each.frame_format], places)
            name = os.fspath(source) if isinstance(source, str | os.PathLike) else each.method
            scored = {"figures": means(samples), "intervals": intervals(samples)}
            rows.append({"name": name, "method": each.method, **scored})
    figures = {
        "method": featurizer.method,
        "videos": [viewing.video.name for viewing in viewings],
        "frames": [len(rows) for rows in _rows_to_score(viewings, places)],
        "registered": env is not None,
        "model": rows[0]["figures"],
        "pixels": rows[-1]["figures"],
        "table": rows,
    }
    return Result(figures)


def read_places(path: PathLike, place_bytes: tuple[int, int, int]) -> np.ndarray:
    ram = read_truth(path).ram
    if ram.ndim != 2 or not all(0 <= byte < ram.shape[1] for byte in place_bytes):
        raise InputError(f"{path}: its RAM has no bytes at {place_bytes}")
    return ram[:, list(place_bytes)]


def _check(viewings: list[Viewing], truth: Sequence[PathLike], places: list[np.ndarray]) -> None:
    if len(viewings) < 2:
        raise InputError(f"{viewings[0].video.name}: alignment needs at least one more video")
    if truth and len(truth) != len(viewings):
        raise InputError(f"--truth needs a file for each of the {len(viewings)} videos, in order")
    for viewing, path, rows in zip(viewings, truth, places, strict=False):
        if len(rows) != viewing.source_frames:
            raise InputError(
                f"{path}: describes {len(rows)} frames, "
                f"but {viewing.video.name} has {viewing.source_frames}"
            )
    for viewing in viewings:
        if len(viewing.video) > _MOST_FRAMES:
            thinned = f"scoring {_MOST_FRAMES:,} evenly spaced frames of {len(viewing.video):,}"
            warnings.warn(f"{viewing.video.name}: {thinned}", stacklevel=3)


def _rows_to_score(viewings: list[Viewing], places: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each video's frames, less any title card that its truth marks, and thinned if many."""
    chosen = []
    for index, viewing in enumerate(viewings):
        rows = np.arange(len(viewing.video))
        if places:
            rows = rows[places[index][viewing.indices, 0] != NO_GAME]
        count = min(len(rows), _MOST_FRAMES)
        chosen.append(rows[np.linspace(0, len(rows) - 1, count).round().astype(int)])
    return chosen


def score(
    featurizer: Featurizer, viewings: list[Viewing], places: Sequence[np.ndarray] = ()
) -> dict[str, float | None]:
    """Every metric. `places` has, for each video, a row for each frame of its source."""
    return means(_sample(featurizer, viewings, places))


def _sample(
    featurizer: Featurizer, viewings: list[Viewing], places: Sequence[np.ndarray]
) -> Samples:
    chosen = _rows_to_score(viewings, places)
    embeddings = []
    for viewing, rows in zip(viewings, chosen, strict=True):
        whole = Span(viewing.video, 0, len(viewing.video))
        batches = np.array_split(rows, 1 + len(rows) // _BATCH)
        stacks = (whole.stacks(b, featurizer.frame_format, featurizer.frame_stack) for b in batches)
        embeddings.append(np.concatenate([featurizer.embed(batch) for batch in stacks]))
        if not np.isfinite(embeddings[-1]).all():
            raise InputError(
                f"{viewing.video.name}: {featurizer.method} embeds it as NaN or infinity"
            )
    known = [
        truth[viewing.indices[rows]]
        for truth, viewing, rows in zip(places, viewings, chosen, strict=False)
    ]
    return sample_metrics(embeddings, known or None)
