"""The avatar detector on one small window, which costs a fraction of the whole frame."""

import math
from collections.abc import Sequence

import numpy as np
from torch import nn

from playalong.featurizers.control_task import STRIDE

_SURE_SCORE = 1.0  # log odds
_OFFSETS = np.array([(x, y, 1) for y in (-1, 0, 1) for x in (-1, 0, 1)], np.float32)


class NearbyDetector:
    """Gives the scores that `convolutions` would, for `reach` cells around one place.

    It is plain NumPy because, at this size, torch's overhead outweighs the arithmetic.
    """

    def __init__(self, convolutions: Sequence[nn.Conv2d], offset: float, reach: int) -> None:
        self._reach, self._offset = reach, offset
        self._layers = [
            (
                layer.kernel_size[0],
                layer.stride[0],
                layer.weight.detach().permute(2, 3, 1, 0).flatten(0, 2).cpu().numpy().copy(),
                layer.state_dict()["bias"].cpu().numpy().copy(),
            )
            for layer in convolutions
        ]

    def locate(self, frame: np.ndarray, x: float, y: float) -> tuple[float, float] | None:
        """The avatar's place, if it is clearly close to (x, y)."""
        column, row = int(x // STRIDE), int(y // STRIDE)
        last = 2 * self._reach
        for _ in range(2):
            scores = self.scores(frame, column - self._reach, row - self._reach)
            down, across = divmod(int(scores.argmax()), last + 1)
            best = float(scores[down, across])
            column, row = column + across - self._reach, row + down - self._reach
            if best < _SURE_SCORE - 2:
                return None
            if 0 < down < last and 0 < across < last:
                weights = np.exp(scores[down - 1 : down + 2, across - 1 : across + 2] - best)
                right, lower, total = (weights.ravel() @ _OFFSETS).tolist()
                if best + math.log(total) < _SURE_SCORE:
                    return None
                return (column + right / total + 0.5) * STRIDE, (row + lower / total + 0.5) * STRIDE
        return None

    def scores(self, frame: np.ndarray, left: int, top: int) -> np.ndarray:
        """The square of scores whose first cell is (left, top). Cells off the frame score low."""
        corners, side = [], 2 * self._reach + 1
        for kernel, stride, _, _ in reversed(self._layers):
            corners.append((left, top))
            left, top, side = left * stride - 1, top * stride - 1, (side - 1) * stride + kernel
        height, width, channels = frame.shape
        values = np.zeros((side, side, channels), np.float32)
        seen = frame[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
        y, x = max(-top, 0), max(-left, 0)
        values[y : y + seen.shape[0], x : x + seen.shape[1]] = seen
        values *= 1 / 64 if _is_coloured(seen) or _is_coloured(frame) else -1 / 64
        for kernel, stride, weights, bias in self._layers:
            side, (down, across, _) = (side - kernel) // stride + 1, values.strides
            shape = (side, side, kernel, kernel * values.shape[2])
            strides = (stride * down, stride * across, down, values.itemsize)
            patches: np.ndarray = np.ndarray(shape, np.float32, values, 0, strides)
            values = patches.reshape(side * side, -1) @ weights
            values += bias
            left, top = corners.pop()
            if corners:
                np.maximum(values, 0, out=values)
            values = values.reshape(side, side, -1)
            height, width = height // stride, width // stride
            _fill_outside(values, left, top, width, height, 0 if corners else -50)
        return values[..., 0] + self._offset


def _is_coloured(frame: np.ndarray) -> bool:
    return frame[::2, ::2, 0].tobytes() != frame[::2, ::2, -1].tobytes()


def _fill_outside(
    values: np.ndarray, left: int, top: int, width: int, height: int, fill: float
) -> None:
    if top < 0:
        values[:-top] = fill
    if left < 0:
        values[:, :-left] = fill
    if top + len(values) > height:
        values[max(height - top, 0) :] = fill
    if left + len(values) > width:
        values[:, max(width - left, 0) :] = fill
