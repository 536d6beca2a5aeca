"""Lasting changes where the avatar never goes, such as a score or an inventory.

They betray what nothing else shows: an enemy slain, or a thing taken in the dark.
"""

from collections.abc import Sequence

import numpy as np

from playalong.core.frames import to_grey
from playalong.perception.events import Change
from playalong.perception.settings import ScoreLineSettings

_CHUNK = 256


def find_display_changes(
    frames: np.ndarray,
    visits: np.ndarray,
    samples: np.ndarray,
    positions: np.ndarray,
    avatar_size: np.ndarray,
    respawns: Sequence[int],
    cover: float,
    settings: ScoreLineSettings,
) -> list[Change]:
    """All such changes but those of a clock, or of the count of lives.

    `samples` is as in `ChangeFinder`, and `cover` as in its settings.
    """
    pixels = _beyond_reach(frames.shape[1:3], positions, avatar_size, cover)
    if not len(pixels) or (visits >= 0).sum() < 4 or not len(samples):
        return []
    watch = _Watch(frames, visits, samples, pixels, settings)
    steps = watch.steps_within_rooms()
    restless = watch.ticks(watch.others) > max(
        settings.fewest_ticks, settings.clock_rate * len(samples)
    )
    trusted = ~restless & ~_counts_lives(steps, frames.shape[1:3], samples, respawns)
    changes = [kept for step in steps if (kept := watch.sifted(step, trusted, restless))]
    return sorted(changes + watch.steps_at_doors(changes, trusted), key=lambda each: each.frame)


class _Watch:
    """Some pixels' grey levels, in the frames that show a room. `at` counts those frames."""

    def __init__(
        self,
        frames: np.ndarray,
        visits: np.ndarray,
        samples: np.ndarray,
        pixels: np.ndarray,
        settings: ScoreLineSettings,
    ) -> None:
        self._pixels, self._settings = pixels, settings
        self._height, self._width = frames.shape[1:3]
        self._numbers = numbers = np.flatnonzero(visits >= 0)
        self._visits, self._sample_of = visits[numbers], np.searchsorted(samples, numbers)
        levels = [
            to_grey(frames[chunk]).reshape(len(chunk), -1).take(pixels, axis=1)
            for chunk in np.split(numbers, range(_CHUNK, len(numbers), _CHUNK))
        ]
        self._levels = np.concatenate([*levels, levels[-1][-1:]])  # so the last frame can change
        ats = np.arange(2, len(numbers))
        is_a_door = self._visits[ats] != self._visits[ats - 1]
        self.doors, self.others = ats[is_a_door], ats[~is_a_door]

    def ticks(self, ats: np.ndarray) -> np.ndarray:
        """In how many of those frames each row of pixels changes at all."""
        ticks = np.zeros(self._height)
        for at in ats:
            moved = np.abs(self._levels[at].astype(np.int16) - self._levels[at - 1])
            ticks[self._pixels[moved > self._settings.contrast] // self._width] += 1
        return ticks

    def steps_within_rooms(self) -> list[Change]:
        steps: list[Change] = []
        for at in self.others:
            is_a_sequel = bool(steps) and steps[-1].frame == self._numbers[at - 1]
            if step := self._step(at, is_a_sequel=is_a_sequel):
                steps.append(step)
        return steps

    def steps_at_doors(self, changes: list[Change], trusted: np.ndarray) -> list[Change]:
        """Points for going in: on the displays of those `changes` that most doors leave alone."""
        rows = trusted & (self.ticks(self.doors) <= self._settings.door_share * len(self.doors))
        shown = {row for change in changes for row in change.pixels // self._width if rows[row]}
        among = np.isin(self._pixels // self._width, list(shown))
        begun = np.searchsorted(self._numbers, [change.frame for change in changes]) - 1
        steps = (self._step(at, among) for at in np.setdiff1d(self.doors, begun))
        return [step for step in steps if step and not self._is_wide(step.pixels)]

    def sifted(self, step: Change, trusted: np.ndarray, restless: np.ndarray) -> Change | None:
        """Its part in the `trusted` rows, unless it is new scenery in the `restless` ones."""
        rows, settings = step.pixels // self._width, self._settings
        own = trusted[rows]
        if self._is_wide(step.pixels[restless[rows]]):
            scenery = restless[rows] & self._is_at_rest(step)
            own = scenery if self._is_wide(step.pixels[scenery]) else own
        if own.sum() < max(settings.fewest_pixels, settings.trusted_share * len(own)):
            return None
        return Change(step.frame, step.pixels[own], step.before[own], step.after[own], False)

    def _step(
        self, at: int, among: np.ndarray | bool = True, is_a_sequel: bool = False
    ) -> Change | None:
        settings, around = self._settings, self._levels[at - 2 : at + 2].astype(np.float32)
        if is_a_sequel:  # a sped-up video waits for nothing
            around[0] = around[1]
        rise = around[2:].min(axis=0) - around[:2].max(axis=0)
        fall = around[:2].min(axis=0) - around[2:].max(axis=0)
        stepped = np.flatnonzero((np.maximum(rise, fall) > settings.contrast) & among)
        if len(stepped) < settings.fewest_pixels:
            return None
        (first, last), before, after = self._window(at), around[0, stepped], around[3, stepped]
        past, future = self._levels[first:at, stepped], self._levels[at:last, stepped]
        if _stays_unlike(past, after, before, settings) and _stays_unlike(
            future, before, after, settings
        ):
            return Change(int(self._numbers[at]), self._pixels[stepped], before, after, False)
        return None

    def _is_at_rest(self, step: Change) -> np.ndarray:
        """For each pixel, whether it keeps its level on both sides. What flies past does not."""
        at = int(np.searchsorted(self._numbers, step.frame))
        near = np.arange(*self._window(at))
        near = near[self._visits[near] == self._visits[at]]
        levels = self._levels[np.ix_(near, np.searchsorted(self._pixels, step.pixels))]
        sides = (levels[near < at] - step.before, levels[near >= at] - step.after)
        shares = [(np.abs(side) <= self._settings.contrast).mean(axis=0) for side in sides]
        return np.minimum(*shares) >= self._settings.steady

    def _window(self, at: int) -> np.ndarray:
        span = np.array([-1, 1]) * self._settings.window
        return np.searchsorted(self._sample_of, self._sample_of[at] + span)

    def _is_wide(self, pixels: np.ndarray) -> bool:
        widest = self._settings.widest_clock * self._width
        return bool(len(pixels) and np.ptp(pixels % self._width) > widest)


def _beyond_reach(
    shape: tuple[int, ...], positions: np.ndarray, avatar_size: np.ndarray, cover: float
) -> np.ndarray:
    seen = positions[~np.isnan(positions[:, 0])]
    if not len(seen):
        return np.empty(0, int)
    low, high = np.percentile(seen, [0.5, 99.5], axis=0)
    low, high, sides = low - cover * avatar_size - 2, high + cover * avatar_size + 2, shape[::-1]
    # A thin margin is only the edge of the playing field.
    left, top = np.where(low < avatar_size.max(), 0, low).astype(int)
    right, bottom = np.ceil(np.where(sides - high < avatar_size.max(), sides, high)).astype(int)
    outside = np.ones(shape, bool)
    outside[top:bottom, left:right] = False
    return np.flatnonzero(outside)


def _stays_unlike(
    levels: np.ndarray, other: np.ndarray, own: np.ndarray, settings: ScoreLineSettings
) -> bool:
    """A score may go on to a third value, but a swinging rope comes back."""
    distances = np.linalg.norm(levels - other, axis=1)
    unlike = distances > settings.unlike * np.linalg.norm(own - other)
    return not len(levels) or np.mean(unlike) >= settings.steady


def _counts_lives(
    changes: list[Change], shape: tuple[int, ...], samples: np.ndarray, respawns: Sequence[int]
) -> np.ndarray:
    """For each row of pixels, whether it changes mostly at deaths."""
    deaths = np.searchsorted(samples, respawns)
    counts, at_deaths = np.zeros(shape[0]), np.zeros(shape[0])
    for change in changes:
        rows = np.unique(change.pixels // shape[1])
        counts[rows] += 1
        at_deaths[rows] += (np.abs(deaths - 1 - np.searchsorted(samples, change.frame)) <= 2).any()
    return at_deaths >= counts / 2
