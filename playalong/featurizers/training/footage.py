"""Drawing training examples from videos. No pair or stack crosses from one video to another."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.featurizers.training.encoders import Stacks
from playalong.featurizers.training.losses import GAP_CLASSES
from playalong.featurizers.training.settings import ValidationSettings

_UPLOAD_FRAMES = 1024


@dataclass(frozen=True)
class Span:
    """Frames `start` up to `stop` of one video."""

    video: Any
    start: int
    stop: int
    resident: torch.Tensor | None = None  # the span's prepared frames, on the training device

    def __len__(self) -> int:
        return self.stop - self.start

    def stacks(self, indices: np.ndarray, frame_format: FrameFormat, depth: int) -> np.ndarray:
        """The prepared stacks that end at `indices`, which count from the span's start."""
        frames = self.start + np.maximum(indices[:, None] + np.arange(1 - depth, 1), 0)
        stacks = np.empty((*frames.shape, *frame_format.shape), np.uint8)
        for position, frame in np.ndenumerate(frames):
            stacks[position] = prepare_frame(np.asarray(self.video[int(frame)]), frame_format)
        return stacks

    def window(self, length: int, rng: np.random.Generator) -> "Span":
        """A part of at most this length. The first and last come oftener, as few hold the ends."""
        spare = max(0, len(self) - length)
        first = int(np.clip(rng.integers(-length // 2, spare + length // 2 + 1), 0, spare))
        resident = None if self.resident is None else self.resident[first : first + length]
        return Span(self.video, self.start + first, self.stop - spare + first, resident)

    def on(self, device: torch.device, frame_format: FrameFormat) -> "Span":
        frames = torch.empty((len(self), *frame_format.shape), dtype=torch.uint8, device=device)
        for part in np.array_split(np.arange(len(self)), 1 + len(self) // _UPLOAD_FRAMES):
            frames[part] = torch.from_numpy(self.stacks(part, frame_format, 1)[:, 0]).to(device)
        return replace(self, resident=frames)

    def batch(self, indices: np.ndarray, frame_format: FrameFormat, depth: int) -> Stacks:
        """`stacks`, from the training device if the frames are there."""
        if self.resident is None:
            return self.stacks(indices, frame_format, depth)
        return self.resident[np.maximum(indices[:, None] + np.arange(1 - depth, 1), 0)]

    def pairs(self, classes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Indices of earlier and later frames, a pair for each of the gap `classes`."""
        nearest, furthest = GAP_CLASSES[classes].T
        gaps = rng.integers(nearest, np.minimum(furthest, len(self) - 1) + 1)
        earlier = rng.integers(len(self) - gaps)
        return earlier, earlier + gaps


def video_name(video: Any, index: int) -> str:
    return str(getattr(video, "name", None) or f"video {index + 1}")


def require_frames(videos: list[Any], shortest: int, method: str) -> None:
    for index, video in enumerate(videos):
        if len(video) < shortest:
            raise InputError(
                f"{video_name(video, index)}: has {len(video)} frames, "
                f"and {method} needs at least {shortest}"
            )


def split(
    videos: list[Any], shortest: int, method: str, share: float = ValidationSettings.share
) -> tuple[list[Span], list[Span]]:
    """Training and validation spans, each of at least `shortest` frames.

    A video's last `share` is kept for validation, if that much is long enough to use.
    """
    require_frames(videos, shortest, method)
    training, validation = [], []
    for video in videos:
        held_out = int(len(video) * share)
        cut = len(video) - held_out if held_out >= shortest else len(video)
        training.append(Span(video, 0, cut))
        if cut < len(video):
            validation.append(Span(video, cut, len(video)))
    return training, validation
