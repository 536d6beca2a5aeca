"""Telling look-alike rooms apart, for a route whose frames are the game's own pixels."""

from itertools import pairwise

import numpy as np

from playalong.core.frames import to_grey
from playalong.perception.settings import BackdropSettings

UNKNOWN = -1


def find_backdrops(
    frames: np.ndarray, visits: np.ndarray, settings: BackdropSettings
) -> np.ndarray:
    """Each stay's grey levels, a row a stay. They are unknown where things move, and wherever no
    door ever changes them, since a score says when a room was visited and not which it is."""
    backdrops: list[np.ndarray] = []
    ends: list[np.ndarray] = []
    for visit in range(visits.max() + 1):
        stay = np.flatnonzero(visits == visit)
        stay = stay[1:-1] if len(stay) > 2 else stay  # a pooled frame can show two rooms
        if not len(stay):
            backdrops.append(np.full(frames.shape[1] * frames.shape[2], UNKNOWN))
            ends.append(np.zeros((2, len(backdrops[-1]))))
            continue
        chosen = stay[np.linspace(0, len(stay) - 1, settings.frames).astype(int)]
        levels = to_grey(frames[chosen]).reshape(len(chosen), -1).astype(np.int16)
        usual = np.median(levels, axis=0).round()
        steady = (np.abs(levels - usual) < settings.contrast / 2).mean(axis=0) >= settings.steady
        backdrops.append(np.where(steady, usual, UNKNOWN))
        ends.append(levels[[0, -1]])
    scenery = np.zeros(len(backdrops[0]), bool)
    for (left, before), (entered, after) in pairwise(zip(backdrops, ends, strict=True)):
        is_known = np.minimum(left, entered) != UNKNOWN
        scenery |= is_known & (np.abs(after[0] - before[1]) > settings.contrast)
    return np.where(scenery, backdrops, UNKNOWN).astype(np.int16)


class Backdrops:
    """Two rooms are compared only on the pixels in which they differ, however few those are."""

    def __init__(self, levels: np.ndarray, settings: BackdropSettings) -> None:
        self._levels, self._settings = levels, settings
        self._telling: dict[int, tuple[np.ndarray, ...]] = {}

    def favour(self, visit: int, grey: np.ndarray, stay: int | None) -> bool:
        """Whether no other room fits a frame better, and this fits better than any other `stay`."""
        if visit not in self._telling:
            self._telling[visit] = self._rivals_of(visit)
        rivals, shares, pixels, own, theirs = self._telling[visit]
        seen = grey.ravel()[pixels]
        against = (np.abs(seen - theirs) < np.abs(seen - own)).mean(axis=1)
        settings = self._settings
        if stay == visit:
            against = against[shares >= settings.least_share_in_a_stay]
        elif stay is not None and not (against[rivals == stay] < 1 - settings.majority).any():
            return False
        return not (against > settings.majority).any()

    def _rivals_of(self, visit: int) -> tuple[np.ndarray, ...]:
        levels, own, settings = self._levels, self._levels[visit], self._settings
        differ = (np.abs(levels - own) > settings.contrast) & (np.minimum(levels, own) != UNKNOWN)
        counts = differ.sum(axis=1)
        rivals = np.flatnonzero(counts >= settings.least_share * len(own))
        pixels = np.empty((len(rivals), settings.votes), np.int32)
        for row, rival in zip(pixels, rivals, strict=True):
            spread = np.linspace(0, counts[rival] - 1, len(row)).astype(int)
            row[:] = np.flatnonzero(differ[rival])[spread]
        theirs = levels[rivals[:, None], pixels]
        return rivals, counts[rivals] / len(own), pixels, own[pixels], theirs
