"""Many small frames in one picture."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from playalong.core.frames import FrameFormat, evenly, prepare_frame


def sample_frames(lengths: Sequence[int], most: int) -> list[np.ndarray]:
    """Evenly spaced frame numbers for each video: about `most` in all, and at least one each."""
    return [evenly(length, max(1, most * length // sum(lengths))) for length in lengths]


def sprite_sheet(frames: Sequence[Any], size: FrameFormat) -> np.ndarray:
    """`frames` row by row, in the smallest square grid that holds them."""
    side = math.ceil(math.sqrt(len(frames)))
    sheet = np.zeros((side, size.height, side, size.width, 3), np.uint8)
    for index, frame in enumerate(frames):
        sheet[index // side, :, index % side] = prepare_frame(np.asarray(frame), size)
    return sheet.reshape(side * size.height, side * size.width, 3)
