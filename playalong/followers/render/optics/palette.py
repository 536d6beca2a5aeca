"""Mapping a clip's colours onto the game's, ever better as more of them are seen."""

import cv2
import numpy as np

_BINS = 8  # a channel
_COVERED = 12  # levels within which a small thing has its background's colour, and so is not there
_LUMA = np.array([0.299, 0.587, 0.114])
_BLUR, _MOST_COLOURS, _ROUNDS, _OUTLIER = 1.5, 24, 3, 20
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

    def learn(self, pairs: np.ndarray, counts: np.ndarray) -> None:
        """From what `colour_pairs` gives. A rare colour counts nearly as much as a common one."""
        if self._grey:
            pairs = (pairs.reshape(-1, 2, 3) @ _LUMA).repeat(3, axis=1)
        bins = (pairs[:, 3:] // (256 // _BINS)).astype(np.int64) @ [_BINS**2, _BINS, 1]
        self._counts += np.bincount(bins, counts, _BINS**3)
        for column in range(6):
            self._sums[:, column] += np.bincount(bins, counts * pairs[:, column], _BINS**3)
        known = self._counts > 0
        means = self._sums[known] / self._counts[known, None] / 255
        weights = np.minimum(share := self._counts[known] / 200, np.minimum(share**0.5, 8))
        inputs = np.column_stack([means[:, :3], means[:, :3] ** 2, np.ones(len(means))])
        weighted, ridge = inputs.T * weights, np.diag(_RIDGE**2)
        wanted = weighted @ means[:, 3:] + ridge @ self._start.T
        self._matrix = np.linalg.solve(weighted @ inputs + ridge, wanted).T


def colour_pairs(
    seen: np.ndarray, screen: np.ndarray, visible: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of a colour in the clip and that colour in the game, and the pixels that show each.

    Once blurred, the clip is a sum of its colours, each weighted by the blurred mask of where the
    game has that colour. Solving for them finds those of thin things too, which have no flat area.
    """

    def blurred(picture: np.ndarray) -> np.ndarray:
        picture = cv2.resize(picture.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(picture, (0, 0), _BLUR)[::2, ::2][visible[::2, ::2]]

    size, codes = (
        seen.shape[1::-1],
        cv2.cvtColor(screen, cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0],
    )
    values, counts = np.unique(codes, return_counts=True)
    values = values[np.argsort(-counts, kind="stable")[:_MOST_COLOURS]]
    masks, wanted = np.array([blurred(codes == value) for value in values]), blurred(seen)
    ours = values.view(np.uint8).reshape(-1, 4)[:, :3].astype(float)
    trust = is_known = masks.sum(axis=0) > 0.99
    for _ in range(_ROUNDS):  # sprites may be elsewhere
        weighted = masks * trust
        normal = weighted @ masks.T + 1e-2 * np.eye(len(masks))
        theirs = np.linalg.solve(normal, weighted @ wanted + 1e-2 * ours)
        errors = np.abs(masks.T @ theirs.astype(np.float32) - wanted).sum(axis=1)
        trust = is_known / (1 + (errors / _OUTLIER) ** 2)
    counts = 4 * masks @ trust
    alike = np.abs(theirs[:, None] - theirs).max(axis=2) < _COVERED
    is_there = ~(alike & (counts[:, None] < counts)).any(axis=1)
    return np.column_stack([theirs.clip(0, 255), ours])[is_there], counts[is_there]
