"""An embedding of where the camera is, for games whose screen scrolls."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from playalong.core.frames import FrameFormat
from playalong.featurizers.fixed import FixedFeaturizer
from playalong.featurizers.training.settings import Tuning


@dataclass(frozen=True)
class SceneryTuning(Tuning):
    grid: int = 16
    """Cells a side: walls and platforms show, and sprites hardly do."""
    blur: float = 1.5
    """In half cells. It sets how far the camera moves between checkpoints."""
    noise_floor: float = 1
    """Added to the slopes' length, so that a blank picture gives zeros."""


class SceneryFeaturizer(FixedFeaturizer):
    """The slopes of the blurred picture, across and down, with equal weight on each.

    Plain pixels are dominated by the ground, which says how high the camera is but not how far.
    """

    method = "scenery"
    embeds_background = True
    frame_format = FrameFormat(64, 64)
    tuning: SceneryTuning = SceneryTuning()
    feature_vector_size = 2 * tuning.grid * (tuning.grid - 1) * 3

    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Identity()
        self.feature_vector_size = 2 * self.tuning.grid * (self.tuning.grid - 1) * 3

    def settings(self) -> dict[str, Any]:
        return {}

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        blurred = np.array([_blurred(frame, self.tuning) for frame in stacks[:, -1]])
        slopes = np.stack(
            [np.diff(blurred, axis=axis).reshape(len(stacks), -1) for axis in (1, 2)], 1
        )
        slopes /= np.linalg.norm(slopes, axis=2, keepdims=True) + self.tuning.noise_floor
        return torch.from_numpy(slopes).flatten(1)


def _blurred(frame: np.ndarray, tuned: SceneryTuning) -> np.ndarray:
    half = cv2.resize(frame, (2 * tuned.grid, 2 * tuned.grid), interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(half.astype(np.float32), (0, 0), tuned.blur)
    return cv2.resize(smooth, (tuned.grid, tuned.grid), interpolation=cv2.INTER_AREA)
