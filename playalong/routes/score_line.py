"""Lasting changes where the avatar never goes, such as a score or an inventory.

They betray what nothing else shows: an enemy slain, or a thing taken in the dark.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playalong.core.frames import to_grey
from playalong.routes.changes import Change
from playalong.routes.checkpoints import CheckpointArrays
from playalong.routes.settings import RouteSettings, ScoreLineSettings

_CHUNK = 256


@dataclass(frozen=True, eq=False)
class ScoreLine:
    """A route's far changes. They become required only once a search has made them too."""

    course: CheckpointArrays
    width: int  # of a frame

    @property
    def checkpoints(self) -> list[int]:
        return self.course.unproven.tolist()

    def on_same_display(self, checkpoint: int) -> list[int]:
        """Those that lie mostly in the same rows of pixels as this checkpoint's change."""
        owners, rows = self.course.change_checkpoints, self.course.change_pixels // self.width
        shared = np.isin(rows, rows[owners == checkpoint])
        return [at for at in self.checkpoints if shared[owners == at].mean() > 0.5]


def find_display_changes(
    frames: np.ndarray,
    visits: np.ndarray,
    samples: np.ndarray,
    positions: np.ndarray,
    avatar_size: np.ndarray,
    respawns: Sequence[int],
    route_settings: RouteSettings,
) -> list[Change]:
    """All but those of a clock, or of the count of lives. `samples` is as in `ChangeFinder`."""
    settings = route_settings.score_line
    pixels = _beyond_reach(frames.shape[1:3], positions, avatar_size, route_settings.changes.cover)
    numbers = np.flatnonzero(visits >= 0)
    if not len(pixels) or len(numbers) < 4 or not len(samples):
        return []
    levels = np.concatenate(
        [
            to_grey(frames[chunk]).reshape(len(chunk), -1).take(pixels, axis=1)
            for chunk in np.split(numbers, range(_CHUNK, len(numbers), _CHUNK))
        ]
    )
    levels = np.concatenate([levels, levels[-1:]])  # so that the last frame can show a change
    sample_of = np.searchsorted(samples, numbers)
    changes: list[Change] = []
    ticks = np.zeros(frames.shape[1])  # how often each row of pixels changes at all
    for row in range(2, len(numbers)):
        if visits[numbers[row - 1]] != visits[numbers[row]]:
            continue
        around = levels[row - 2 : row + 2].astype(np.float32)
        ticks[pixels[np.abs(around[2] - around[1]) > settings.contrast] // frames.shape[2]] += 1
        if changes and changes[-1].frame == numbers[row - 1]:  # a sped-up video waits for nothing
            around[0] = around[1]
        rise = around[2:].min(axis=0) - around[:2].max(axis=0)
        fall = around[:2].min(axis=0) - around[2:].max(axis=0)
        stepped = np.flatnonzero(np.maximum(rise, fall) > settings.contrast)
        if len(stepped) < settings.fewest_pixels:
            continue
        first, last = np.searchsorted(
            sample_of, sample_of[row] + np.array([-settings.window, settings.window])
        )
        before, after = around[0, stepped], around[3, stepped]
        past, future = levels[first:row, stepped], levels[row:last, stepped]
        if _stays_unlike(past, after, before, settings) and _stays_unlike(
            future, before, after, settings
        ):
            changes.append(Change(int(numbers[row]), pixels[stepped], before, after, False))
    restless = ticks > max(settings.fewest_ticks, settings.clock_rate * len(samples))
    return _without_counters(changes, frames.shape[1:3], restless, samples, respawns, settings)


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


def _without_counters(
    changes: list[Change],
    shape: tuple[int, ...],
    restless: np.ndarray,
    samples: np.ndarray,
    respawns: Sequence[int],
    settings: ScoreLineSettings,
) -> list[Change]:
    """Drop the rows of pixels that change all the time, or mostly at deaths."""
    deaths = np.searchsorted(samples, respawns)
    counts, at_deaths = np.zeros(shape[0]), np.zeros(shape[0])
    for change in changes:
        rows = np.unique(change.pixels // shape[1])
        counts[rows] += 1
        at_deaths[rows] += (np.abs(deaths - 1 - np.searchsorted(samples, change.frame)) <= 2).any()
    trusted = ~restless & (at_deaths < counts / 2)
    kept = []
    for change in changes:
        rows, columns = np.divmod(change.pixels, shape[1])
        own, ticking = trusted[rows], columns[restless[rows]]
        if len(ticking) and np.ptp(ticking) > settings.widest_clock * shape[1]:
            own = restless[rows]
        if own.sum() >= max(settings.fewest_pixels, settings.trusted_share * len(own)):
            parts = (change.pixels[own], change.before[own], change.after[own])
            kept.append(Change(change.frame, *parts, False))
    return kept
