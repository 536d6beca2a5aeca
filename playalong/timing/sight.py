"""Placing the avatar to within a pixel of the game's own screen.

The detector works on a shrunken frame, and errs by about two pixels, which is more than a jump
may spare. So its answer only places a window, and the position is the centroid of the avatar's
own colours there, as in mean-shift tracking. That is also far quicker than the detector, which
is asked only when the avatar is not where it was expected.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from playalong.core.frames import prepare_frames
from playalong.featurizers.avatar.protocol import SURE_SCORE
from playalong.featurizers.base import Featurizer
from playalong.timing.settings import SightSettings

_COLOURS = 2**15
_BATCH = 64


class Palette(NamedTuple):
    """What `Sight.learned` finds out."""

    colours: np.ndarray  # for each 15-bit colour, whether it is the avatar's
    size: np.ndarray  # the avatar's width and height, in the game's pixels
    mass: np.ndarray  # the usual number of its pixels that have those colours


def _colour_numbers(pixels: np.ndarray) -> np.ndarray:
    coarse = (pixels >> 3).astype(np.int16)
    return coarse[..., 0] << 10 | coarse[..., pixels.shape[-1] // 2] << 5 | coarse[..., -1]


def _windows(
    pictures: Sequence[np.ndarray], centres: np.ndarray, sides: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The colour numbers in a window of each picture, and the windows' top left corners."""
    screen = np.array(pictures[0].shape[1::-1])
    width, height = sides = np.minimum(sides, screen)
    corners = np.minimum(np.maximum(centres - sides / 2, 0), screen - sides).astype(int)
    cut = [
        picture[top : top + height, left : left + width]
        for picture, (left, top) in zip(pictures, corners.tolist(), strict=True)
    ]
    return _colour_numbers(np.array(cut)), corners


class Sight:
    """Positions are x and y in the game's pixels, and NaN where the avatar is not seen."""

    def __init__(self, featurizer: Featurizer, palette: Palette, settings: SightSettings) -> None:
        self._featurizer, self.palette, self._settings = featurizer, palette, settings
        self.size = float(np.sqrt(palette.size.prod()))
        self._sides = np.ceil(palette.size + 2 * settings.margin * self.size).astype(int)
        self._weights = palette.colours.astype(np.float32)

    @classmethod
    def learned(
        cls, featurizer: Featurizer, pictures: Iterable[np.ndarray], settings: SightSettings
    ) -> Self:
        """The avatar's colours are those that are seen at the avatar, and seldom around it."""
        assert featurizer.avatar is not None
        pictures, inner, counts = (p.copy() for p in pictures), [], np.zeros(_COLOURS)
        while batch := list(islice(pictures, _BATCH)):
            size = featurizer.avatar.avatar_size * _scale(featurizer, batch[0])
            blind = cls(featurizer, Palette(counts, size, np.array(0)), settings)
            places, is_sure = blind._detected(batch)
            if sure := [batch[at] for at in np.flatnonzero(is_sure)]:
                inner.append(_windows(sure, places[is_sure], blind._sides)[0])
                around = _windows(sure, places[is_sure], 3 * blind._sides)[0]
                counts += np.bincount(around.ravel(), minlength=_COLOURS)
        windows = np.concatenate(inner or [np.zeros((1, 1, 1), int)])
        colours = np.bincount(windows.ravel(), minlength=_COLOURS) > settings.own_share * counts
        mass = np.median(colours[windows].sum(axis=(1, 2)))
        return cls(featurizer, Palette(colours, size, np.array(mass)), settings)

    def find(self, pictures: Sequence[np.ndarray], expected: np.ndarray) -> np.ndarray:
        """Look first where the avatar is `expected`. Where that is NaN, look everywhere."""
        found = self._centroids(pictures, expected)
        if len(missed := np.flatnonzero(np.isnan(found[:, 0]))):
            pictures = [pictures[at] for at in missed.tolist()]
            places, is_sure = self._detected(pictures)
            refined = self._centroids(pictures, places)
            # Some rooms draw the avatar in other colours, and some games give it none of its own.
            is_rough = np.isnan(refined[:, 0]) & (is_sure | (not self.palette.mass))
            found[missed] = np.where(is_rough[:, None], places, refined)
        return found

    def _detected(self, pictures: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        featurizer = self._featurizer
        assert featurizer.avatar is not None
        spots = featurizer.avatar.spot(prepare_frames(pictures, featurizer.frame_format)[:, None])
        return spots[:, :2] * _scale(featurizer, pictures[0]), spots[:, 2] > SURE_SCORE

    def _centroids(self, pictures: Sequence[np.ndarray], centres: np.ndarray) -> np.ndarray:
        is_given = centres[:, 0] == centres[:, 0]
        numbers, corners = _windows(pictures, np.where(is_given[:, None], centres, 0), self._sides)
        own = self._weights.take(numbers)
        columns, rows = own.sum(axis=1), own.sum(axis=2)
        mass = rows.sum(axis=1)
        moments = [line @ np.arange(0.5, line.shape[1]) for line in (columns, rows)]
        found = corners + np.array(moments).T / np.maximum(mass, 1)[:, None]
        least, most = self._settings.usual_mass
        is_whole = (mass > least * self.palette.mass) & (mass < most * self.palette.mass)
        # Further from the centre, the window's edge may have cut part of the avatar off.
        is_central = np.abs(found - centres).max(axis=1) < self._settings.margin * self.size
        return np.where((is_whole & is_central)[:, None], found, np.nan)


def _scale(featurizer: Featurizer, picture: np.ndarray) -> np.ndarray:
    """The game's pixels in one of the featurizer's, across and down."""
    return np.divide(picture.shape[1::-1], featurizer.frame_format.shape[1::-1])
