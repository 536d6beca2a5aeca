"""The one path from a raw frame to a model's input, for videos and games alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from playalong.errors import InputError, require_positive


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


def prepare_frames(frames: Sequence[Any] | np.ndarray, frame_format: FrameFormat) -> np.ndarray:
    """`prepare_frame` on each of `frames`, as one array."""
    prepared = np.empty((len(frames), *frame_format.shape), np.uint8)
    for index, frame in enumerate(frames):
        prepared[index] = prepare_frame(np.asarray(frame), frame_format)
    return prepared


def to_grey(frames: np.ndarray) -> np.ndarray:
    """Prepared frames as grey levels: (frames, height, width)."""
    if frames.shape[3] == 1 or not len(frames):
        return frames[..., 0].copy()
    as_one_picture = frames.reshape(-1, *frames.shape[2:])
    return cv2.cvtColor(as_one_picture, cv2.COLOR_RGB2GRAY).reshape(frames.shape[:3])
