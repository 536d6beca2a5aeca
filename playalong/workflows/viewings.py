"""Opening videos for `train`, `evaluate` and `plot`: sized, and optionally registered."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.datasets.dataset import as_videos
from playalong.datasets.decode import UNTIMED_FRAMERATE, source_name
from playalong.datasets.limits import check_framerate
from playalong.datasets.preprocess import FrameFormat
from playalong.datasets.register import register_video, spool
from playalong.datasets.saved import Dataset
from playalong.datasets.sources import find_videos
from playalong.datasets.video import Video
from playalong.errors import InputError

_THUMBNAIL = FrameFormat(8, 8, grey=True)


@dataclass(frozen=True)
class Viewing:
    """`video[i]` is frame `indices[i]` of a source that has `source_frames` in all."""

    video: Video
    indices: np.ndarray
    source_frames: int


def open_videos(
    sources: Any,
    frame_format: FrameFormat,
    game: gym.Env | None = None,
    framerate: float | None = None,
) -> list[Viewing]:
    """Each video, registered onto `game` if given, and thinned to at most `framerate`."""
    check_framerate(framerate)
    if game is None:
        videos = as_videos(sources, frame_format)
        return [_viewing(video, video, np.arange(len(video)), framerate) for video in videos]
    viewings = []
    for source in _single_videos(sources):
        cropped = getattr(source, "crop", None) is not None
        registered = register_video(source, game, frame_format, cropped=cropped)
        indices = registered.first_frame + registered.stride * np.arange(len(registered.frames))
        timed = as_videos([source], _THUMBNAIL)[0]
        viewings.append(_viewing(registered.frames, timed, indices, framerate))
    return viewings


def _single_videos(sources: Any) -> Iterator[Any]:
    for item in find_videos(sources):
        yield from item if isinstance(item, Dataset) else [item]


def _viewing(frames: Any, source: Any, indices: np.ndarray, framerate: float | None) -> Viewing:
    """Attach the name, times and sound of `source` to its frames at `indices`."""
    if not len(frames):
        raise InputError(f"{source_name(source)}: has no frames")
    times = getattr(source, "times", None)
    times = indices / UNTIMED_FRAMERATE if times is None else np.asarray(times)[indices]
    frames = np.asarray(frames)
    frames = frames[..., None] if frames.ndim == 3 else frames
    if framerate is not None:
        _, kept = np.unique(np.floor((times - times[0]) * framerate + 1e-3), return_index=True)
        size = FrameFormat(frames.shape[2], frames.shape[1], frames.shape[3] == 1)
        frames = spool((frames[index, ..., :3] for index in kept), size)
        times, indices = times[kept], indices[kept]
    video = frames.view(Video)
    video.name, video.times = source_name(source), times
    video.sound = getattr(source, "sound", None)
    return Viewing(video, indices, len(source))


@dataclass(frozen=True)
class SourceFrames:
    """The frames of `source` at `indices`, read only when asked for."""

    source: Any
    indices: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.source[self.indices[index]]
