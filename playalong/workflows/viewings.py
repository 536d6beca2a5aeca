"""Opening what `train`, `evaluate` and `plot` take: a game, a model, and videos sized for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.datasets.cache import is_the_disks_fault
from playalong.datasets.dataset import as_videos
from playalong.datasets.registration.register import register_video
from playalong.datasets.registration.settings import RegistrationSettings
from playalong.datasets.saved import Dataset
from playalong.datasets.sources import find_videos
from playalong.datasets.spool import spool
from playalong.datasets.video.array import Video
from playalong.datasets.video.decode import UNTIMED_FRAMERATE, read_frames, source_name, warn
from playalong.datasets.video.limits import check_framerate
from playalong.featurizers.base import Featurizer
from playalong.featurizers.loading import (
    FeaturizerSource,
    as_featurizer,
    load_featurizer,
    needs_fitting,
)
from playalong.games.maker import GameMaker, GameSource

_THUMBNAIL = FrameFormat(8, 8, grey=True)


@dataclass(frozen=True)
class Viewing:
    """`video[i]` is frame `indices[i]` of `source`, which has `source_frames` in all."""

    video: Video
    source: Any
    indices: np.ndarray
    source_frames: int


@contextmanager
def open_game(env: GameSource | GameMaker | None) -> Iterator[gym.Env | None]:
    if env is None:
        yield None
        return
    with GameMaker.of(env)() as game:
        yield game.env


def open_model(
    model: FeaturizerSource, featurizer: FeaturizerSource | None, game: gym.Env | None
) -> Featurizer:
    """`featurizer` is the user's own code, for a saved `model` that was made with it."""
    if featurizer is not None:
        return load_featurizer(model, featurizer=featurizer)  # type: ignore[arg-type]
    opened = as_featurizer(model, game)
    if needs_fitting(model):
        if opened.learns_from_videos:
            raise InputError(
                f"{opened.method}: has to be trained first; give the folder from `playalong train`"
            )
        opened.fit([], device="cpu")
    return opened


def open_videos(
    sources: Any,
    frame_format: FrameFormat,
    game: gym.Env | None = None,
    framerate: float | None = None,
    registration: RegistrationSettings | None = None,
) -> list[Viewing]:
    """Each video, registered onto `game` if given, and thinned to at most `framerate`.

    One that cannot be read or registered is left out with a warning, unless no other remains.
    """
    check_framerate(framerate)
    viewings, problems = [], []
    for source in single_videos(sources):
        try:
            viewings.append(_open(source, frame_format, game, framerate, registration))
        except InputError as error:
            if is_the_disks_fault(error):
                raise
            problems.append(str(error))
    if not viewings:
        raise InputError("\n".join(problems))
    for problem in problems:
        warn(f"{problem} (left out)")
    return viewings


def single_videos(sources: Any) -> Iterator[Any]:
    for item in find_videos(sources):
        yield from item if isinstance(item, Dataset) else [item]


def _open(
    source: Any,
    frame_format: FrameFormat,
    game: gym.Env | None,
    framerate: float | None,
    registration: RegistrationSettings | None,
) -> Viewing:
    # Registration decodes for itself, and needs this copy only for its times and sound.
    (decoded,) = as_videos([source], frame_format if game is None else _THUMBNAIL)
    if not len(decoded):
        raise InputError(f"{source_name(source)}: has no frames")
    if game is None:
        frames, indices = np.asarray(decoded), np.arange(len(decoded))
    else:
        cropped = getattr(source, "crop", None) is not None
        registered = register_video(
            source, game, frame_format, cropped=cropped, settings=registration
        )
        frames = np.asarray(registered.frames)
        indices = registered.first_frame + registered.stride * np.arange(len(frames))
    times = getattr(decoded, "times", None)
    times = indices / UNTIMED_FRAMERATE if times is None else np.asarray(times)[indices]
    if framerate is not None:
        _, kept = np.unique(np.floor((times - times[0]) * framerate + 1e-3), return_index=True)
        size = frame_format if game is None else replace(frame_format, grey=frames.shape[3] == 1)
        frames = spool((prepare_frame(frames[index], size) for index in kept), size)
        times, indices = times[kept], indices[kept]
    video = frames.view(Video)
    video.name, video.times = source_name(source), times
    video.sound = getattr(decoded, "sound", None)
    return Viewing(video, source, indices, len(decoded))


class OriginalFrames:
    """A viewing's frames as its source shows them. Reading is quick only in rising order."""

    def __init__(self, viewing: Viewing) -> None:
        self._viewing = viewing
        self._rewind()

    def _rewind(self) -> None:
        self._reader = read_frames(self._viewing.source)
        self._position, self._frame = 0, next(self._reader)

    def __len__(self) -> int:
        return len(self._viewing.indices)

    def __getitem__(self, index: int) -> np.ndarray:
        wanted = self._viewing.indices[index]
        if wanted < self._position:
            self._rewind()
        while self._position < wanted:
            self._position, self._frame = self._position + 1, next(self._reader)
        return self._frame
