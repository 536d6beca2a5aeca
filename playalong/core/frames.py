"""The one path from a raw frame to a model's input, for videos and games alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from playalong.core.errors import InputError, require_positive

_LARGEST_BATCH = 64  # a vector env's frames, rather than a video's


@dataclass(frozen=True)
class FrameFormat:
    """The size and colour of prepared frames."""

    width: int
    height: int
    grey: bool = False

    def __post_init__(self) -> None:
        require_positive(width=self.width, height=self.height)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 1 if self.grey else 3


def prepare_frame(frame: np.ndarray, frame_format: FrameFormat) -> np.ndarray:
    """Turn a uint8 grey, RGB or RGBA frame of any size into (height, width, channels)."""
    if frame.ndim == 2:
        frame = frame[..., None]
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] not in (1, 3, 4):
        raise InputError(
            "a frame must be uint8, shaped (height, width) or (height, width, 1, 3 or 4), "
            f"not {frame.dtype} {frame.shape}"
        )
    if frame.shape == frame_format.shape:
        return frame
    frame = frame[..., :3]
    if frame_format.grey and frame.shape[2] == 3:
        frame = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    size = (frame_format.width, frame_format.height)
    frame = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
    if frame.ndim == 2 and not frame_format.grey:
        frame = cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB)
    return frame.reshape(frame_format.shape)


def _resized_as_one(frames: np.ndarray, size: FrameFormat) -> np.ndarray:
    tall = frames.reshape(-1, *frames.shape[2:])
    resized = cv2.resize(
        tall, (size.width, len(frames) * size.height), interpolation=cv2.INTER_AREA
    )
    return resized.reshape(len(frames), *size.shape)


@cache
def _can_resize_as_one(shape: tuple[int, ...], size: FrameFormat) -> bool:
    """At some sizes, rounding makes one frame bleed into the next. Only a trial shows which."""
    if shape[3:] != size.shape[2:] or shape[1] >= size.height:  # shrinking is no quicker so
        return False
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    return np.array_equal(_resized_as_one(noise, size), prepare_frames(list(noise), size))


def prepare_frames(frames: Sequence[Any] | np.ndarray, frame_format: FrameFormat) -> np.ndarray:
    """`prepare_frame` on each of `frames`, as one array."""
    if (
        isinstance(frames, np.ndarray)
        and frames.dtype == np.uint8
        and 1 < len(frames) <= _LARGEST_BATCH
        and _can_resize_as_one(frames.shape, frame_format)
    ):
        return _resized_as_one(frames, frame_format)
    prepared = np.empty((len(frames), *frame_format.shape), np.uint8)
    size, channels = (frame_format.width, frame_format.height), prepared.shape[3:]
    for frame, place in zip(map(np.asarray, frames), prepared, strict=True):
        if frame.shape[2:] == channels and frame.dtype == np.uint8:  # resizing is all it needs
            cv2.resize(frame, size, place, interpolation=cv2.INTER_AREA)
        else:
            place[:] = prepare_frame(frame, frame_format)
    return prepared


def to_grey(frames: np.ndarray) -> np.ndarray:
    """Prepared frames as grey levels: (frames, height, width)."""
    if frames.shape[3] == 1 or not len(frames):
        return frames[..., 0].copy()
    as_one_picture = frames.reshape(-1, *frames.shape[2:])
    return cv2.cvtColor(as_one_picture, cv2.COLOR_RGB2GRAY).reshape(frames.shape[:3])


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
