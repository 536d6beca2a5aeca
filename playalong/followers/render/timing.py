"""How many evenly spaced pictures each of a clip's frames stands for.

GIF writers merge equal frames and add up their durations, which they then round to hundredths of
a second. So 0.03 s may mean 33 or 30 pictures a second, and 0.3 s ten pictures or nine.
"""

import math
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import probe, timed_frames

_TIMING_FRAMES = 200
_ROUNDED_RATES = (12, 15, 24, 30, 60)  # the common ones that hundredths cannot hold
_SLACK = 1e-3  # hundredths


@dataclass(frozen=True)
class Timing:
    ticks: tuple[float, ...]
    """What the seconds from one picture to the next may be. Empty if the clip has no times."""
    repeats: bool
    """Whether an early picture comes twice, or lasts for longer than a tick."""
    pictures: int | None
    """About how many there are, by the header."""

    def framerates(self) -> list[float]:
        """Whole numbers, if the ticks allow any."""
        rates = [1 / tick for tick in self.ticks]
        return [round(rate) for rate in rates if abs(rate - round(rate)) < 0.1] or rates


def timing_of(clip: Clip) -> Timing:
    early = pairwise(islice(timed_frames(clip), _TIMING_FRAMES))
    steps = [(then - now, np.array_equal(one, other)) for (now, one), (then, other) in early]
    gaps, twice = np.array([gap for gap, _ in steps]), any(same for _, same in steps)
    if not steps or (short := np.quantile(gaps, 0.1)) < 1e-3:
        return Timing((), twice, None)
    # GIFs round to hundredths of a second, so one tick may be 0.03 s or 0.04 s.
    single = (gaps > 0.5 * short) & (gaps < 1.6 * short)
    tick, seconds = float(gaps[single].mean()), probe(clip).seconds
    ticks = [tick]
    if Path(clip.path).suffix.lower() == ".gif" and np.ptp(gaps[single]) < _SLACK / 100:
        ticks += [1 / rate for rate in _ROUNDED_RATES if _could_be_written(tick, 1 / rate)]
    count = round(seconds / tick) if seconds else None
    return Timing(tuple(ticks), twice or not single.all(), count)


def _could_be_written(duration: float, seconds: float) -> bool:
    written = (math.floor(100 * seconds + _SLACK), round(100 * seconds))
    return any(abs(100 * duration - hundredths) < _SLACK for hundredths in written)


class Counter:
    """Counts the pictures in each frame in turn, dropping ticks that durations rule out."""

    def __init__(self, timing: Timing) -> None:
        self._ticks = list(timing.ticks)

    def pictures_in(self, duration: float) -> tuple[int, int]:
        """The fewest and the most."""
        counts = {tick: max(1, round(duration / tick)) for tick in self._ticks}
        fitting = [tick for tick, n in counts.items() if _could_be_written(duration, n * tick)]
        self._ticks = fitting or self._ticks
        possible = [counts[tick] for tick in self._ticks] or [1]
        return min(possible), max(possible)
