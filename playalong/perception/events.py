"""Lasting changes: a key that is gone, a door that is open.

Time is counted in samples, taken each time the avatar has moved a little, so that a clip's
speed and its pauses make no difference.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from playalong.core.frames import to_grey
from playalong.perception.settings import ChangeSettings

_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Change:
    frame: int
    pixels: np.ndarray
    before: np.ndarray
    after: np.ndarray
    touched: bool  # the avatar was there when it happened, as it is not for a score or a timer
    vanishes: bool = False  # only the ground is left


class _Levels(NamedTuple):
    mean: np.ndarray
    noise: np.ndarray
    samples: np.ndarray


def _levels_from(sums: np.ndarray) -> _Levels:
    mean, mean_square = sums[1:] / np.maximum(sums[0], 1)
    return _Levels(mean, np.sqrt(np.maximum(mean_square - mean**2, 0)), sums[0])


def completeness(levels: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """0 for pixels as they were before, 1 for as they were after."""
    step = after - before
    return (levels - before) @ step / (step @ step)


class ChangeFinder:
    """Finds the lasting changes in one room. `stay` and `samples` are frame numbers there."""

    def __init__(
        self,
        frames: np.ndarray,
        stay: np.ndarray,
        samples: np.ndarray,
        positions: np.ndarray,
        avatar_size: np.ndarray,
        settings: ChangeSettings,
    ) -> None:
        self._frames, self._samples, self._positions = frames, samples, positions
        self._stay, self._settings, self._window = stay, settings, settings.window
        self._reach = settings.cover * avatar_size + 2
        self._grey = self._grey_frames(samples)
        self._clear = np.ones(self._grey.shape, bool)
        for clear, position in zip(self._clear, positions[samples], strict=True):
            if not np.isnan(position[0]):
                left, top = np.maximum(0, position - self._reach).astype(int)
                right, bottom = np.ceil(position + self._reach).astype(int)
                clear[top:bottom, left:right] = False

    def _grey_frames(self, numbers: np.ndarray) -> np.ndarray:
        return to_grey(self._frames[numbers])

    def _sums(self, start: int, stop: int) -> np.ndarray:
        """Each pixel's count, sum and sum of squares, over the samples where it is not covered."""
        clear = self._clear[max(0, start) : max(0, stop)]
        grey = (self._grey[max(0, start) : max(0, stop)] * clear).astype(np.float32)
        return np.stack([clear.sum(0, np.float32), grey.sum(0), (grey * grey).sum(0)])

    def _levels(self, start: int, stop: int) -> _Levels:
        return _levels_from(self._sums(start, stop))

    def _sliding_levels(self) -> Iterator[_Levels]:
        """`_levels` of each window in turn, from the one that ends before the first sample."""
        sums = self._sums(0, 0)
        for stop in itertools.count():
            yield _levels_from(sums)
            sums = (
                sums
                + self._sums(stop, stop + 1)
                - self._sums(stop - self._window, stop - self._window + 1)
            )

    def find(self) -> list[Change]:
        steps = np.zeros(self._grey.shape, np.uint8)
        befores, afters = itertools.tee(self._sliding_levels())
        windows = zip(befores, itertools.islice(afters, self._window, None), strict=False)
        for split, (before, after) in zip(range(len(steps)), windows, strict=False):
            step, noise = np.abs(after.mean - before.mean), before.noise + after.noise
            enough = np.minimum(before.samples, after.samples) >= self._settings.fewest_samples
            clear = (step > self._settings.contrast) & (noise < self._settings.noise_share * step)
            steps[split] = (step - noise) * (enough & clear)
        annealing = steps.sum(axis=(1, 2))
        changes = []
        while len(annealing) and annealing.max() > 0:
            split = int(annealing.argmax())
            _, labels = cv2.connectedComponents(cv2.dilate(steps[split], _NEIGHBOURS))
            blob = labels == labels.flat[steps[split].argmax()]
            # Each part of a blob may be clearest at its own split; take the best for the whole.
            nearby = slice(max(0, split - self._window // 2), split + self._window // 2)
            split = nearby.start + int(steps[nearby][:, blob].sum(axis=1).argmax())
            if change := self._confirm(split, blob & (steps[split] > 0)):
                changes.append(change)
            nearby = slice(max(0, split - self._window), split + self._window)
            steps[nearby][:, blob] = 0
            annealing[nearby] = steps[nearby].sum(axis=(1, 2))
        return sorted(changes, key=lambda change: change.frame)

    def _confirm(self, split: int, mask: np.ndarray) -> Change | None:
        """Check a step against every frame around it: lasers and enemies come back."""
        if mask.sum() < self._settings.fewest_pixels:
            return None
        before = self._levels(split - self._window, split)[0]
        after, _, after_count = self._levels(split, split + self._window)
        surround = np.median(after[cv2.dilate(mask.astype(np.uint8), np.ones((7, 7))) > mask])
        arrives = np.abs(after[mask] - surround).mean() > np.abs(before[mask] - surround).mean()
        if arrives and np.median(after_count[mask]) < self._settings.fewest_for_arrivals:
            return None  # perhaps only an enemy that walked in as the video left
        first = self._samples[max(0, split - 2 * self._window)]
        last = self._samples[min(len(self._samples) - 1, split + 2 * self._window)]
        numbers = self._stay[(self._stay >= first) & (self._stay <= last)]
        numbers = numbers[:: 1 + len(numbers) // 600]
        done = completeness(self._grey_frames(numbers)[:, mask], before[mask], after[mask]) > 0.5
        ys, xs = np.nonzero(mask)
        offsets = np.abs(self._positions[numbers, None] - np.column_stack([xs, ys]) - 0.5)
        distance = np.nan_to_num((offsets / self._reach).max(axis=2).min(axis=1), nan=np.inf)
        clear = np.flatnonzero(distance > 1)
        # The switch is where the fewest clear frames disagree with "before, then after".
        agreement = np.cumsum(np.where(done[clear], -1, 1))
        switch = int(agreement.argmax()) + 1 if len(clear) else 0
        was, became = ~done[clear[:switch]], done[clear[switch:]]
        if min(len(was), len(became)) < 2 or min(was.mean(), became.mean()) < self._settings.steady:
            return None
        unseen = np.arange(clear[switch - 1], clear[switch] + 1)
        closest = unseen[distance[unseen].argmin()]
        touched = bool(distance[closest] < self._settings.touch)
        frame = numbers[max(closest, unseen[1]) if touched else unseen[-1]]
        # A key in a nook has walls around it, so the ground may be the room's commonest level.
        grounds = np.array([[surround], [np.bincount(self._grey[split].ravel()).argmax()]])
        cleared = np.abs(after[mask] - grounds) < np.abs(before[mask] - grounds)
        vanishes = bool(cleared.mean(axis=1).max() > self._settings.cleared_share)
        pixels = np.flatnonzero(mask)
        return Change(int(frame), pixels, before[mask], after[mask], touched, vanishes)
