"""Mapping a clip's colours onto the game's, ever better as more of them are seen."""

import cv2
import numpy as np

_BINS = 8  # a channel
_RIDGE = np.array([0.03, 0.03, 0.03, 0.1, 0.1, 0.1, 0.03])  # holds unseen colours near the start


class Palette:
    """Each channel is a quadratic in the clip's, which undoes a tone curve and a colour mix.

    `start` is an affine map from RGB to RGB or to grey.
    """

    def __init__(self, start: np.ndarray) -> None:
        start = np.broadcast_to(start, (3, 4)) / [1, 1, 1, 255]
        self._grey = bool((start == start[0]).all())
        self._start = np.column_stack([start[:, :3], np.zeros((3, 3)), start[:, 3]])
        self._matrix = self._start
        self._counts = np.zeros(_BINS**3)
        self._sums = np.zeros((_BINS**3, 6))

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        levels = picture.astype(np.float32)
        linear = np.column_stack([self._matrix[:, :3], 255 * self._matrix[:, 6]])
        mapped = cv2.transform(levels, linear)
        mapped = cv2.add(mapped, cv2.transform(levels * levels, self._matrix[:, 3:6] / 255))
        return cv2.convertScaleAbs(np.maximum(mapped, 0, out=mapped))

    def learn(self, seen: np.ndarray, screen: np.ndarray) -> None:
        """Only flat areas count, since edges are blurred; each colour counts about equally."""
        if self._grey:
            screen = cv2.cvtColor(cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        edges = cv2.morphologyEx(screen, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        flat = cv2.cvtColor(edges, cv2.COLOR_RGB2GRAY) < 4
        pairs = np.column_stack([seen[flat], screen[flat]])
        bins = (pairs[:, 3:] // (256 // _BINS)).astype(np.int64) @ [_BINS**2, _BINS, 1]
        self._counts += np.bincount(bins, minlength=_BINS**3)
        for column in range(6):
            self._sums[:, column] += np.bincount(bins, pairs[:, column], _BINS**3)
        known = self._counts > 0
        means = self._sums[known] / self._counts[known, None] / 255
        weights = np.minimum(self._counts[known] / 200, 1)
        inputs = np.column_stack([means[:, :3], means[:, :3] ** 2, np.ones(len(means))])
        weighted, ridge = inputs.T * weights, np.diag(_RIDGE**2)
        wanted = weighted @ means[:, 3:] + ridge @ self._start.T
        self._matrix = np.linalg.solve(weighted @ inputs + ridge, wanted).T
