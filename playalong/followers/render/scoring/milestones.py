"""The score lines that a clip shows, in order. They are compared as pictures, and never read."""

import zlib
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from playalong.demos.judging.score_line import Seeing, written_in
from playalong.demos.judging.settings import JudgingSettings

_MARGIN = 4  # rows around the line, on which its ink depends
_TIE = 10  # of 255


class Milestones:
    """`filmed` are samples of the clip, `line` is the judge's mask of their score line, and
    `opening` is a screen of the game with the clip's first score.

    The mask may also hold bricks or an inventory. Whatever is earned there changes the score too,
    so only the band of rows that holds the most different things is used.
    """

    def __init__(
        self, filmed: np.ndarray, line: np.ndarray, see: Seeing, opening: np.ndarray
    ) -> None:
        self._see, self._settings = see, JudgingSettings()
        first = see(opening)
        histories = [_History(band, filmed, first, self._settings) for band in _bands(line)]
        history = max(histories, key=_History.count_lasting)
        self._band, self._lines, self._tolerance = history.band, history.lines, history.tolerance
        self.samples = history.samples
        """For each milestone, the first sample that shows it."""
        rows = np.flatnonzero(self._band.any(axis=1)) * len(opening) / len(line)
        self._rows = slice(max(0, int(rows[0]) - _MARGIN), int(rows[-1]) + 1 + _MARGIN)
        self._known: dict[int, tuple[int, list[int]]] = {}

    def shown_by(self, screen: np.ndarray) -> tuple[int, list[int]]:
        """A key for the screen's score line, or 0 if it is blank, and the milestones like it."""
        if (key := zlib.crc32(screen[self._rows].data)) not in self._known:
            (line,) = written_in(self._see(screen)[None], self._band, self._settings)
            apart, marks = _distances(self._lines, line), line > line.max() / 2
            alike = np.flatnonzero(apart <= min(self._tolerance, apart.min() + _TIE))
            is_blank = line.max() <= self._settings.ink
            self._known[key] = 0 if is_blank else zlib.crc32(marks.data), alike.tolist()
        return self._known[key]


class _History:
    """What one band of rows holds in turn, and the samples at which it changes."""

    def __init__(
        self, band: np.ndarray, filmed: np.ndarray, opening: np.ndarray, settings: JudgingSettings
    ) -> None:
        lines, (first,) = (written_in(each, band, settings) for each in (filmed, opening[None]))
        self.band, self.samples = band, [0]
        blur = int(_distances(lines, first).min())
        self.tolerance = min(settings.ink, blur + settings.ink_beyond_blur)
        for sample, line in enumerate(lines):
            if _distances(lines[self.samples[-1:]], line)[0] > self.tolerance:
                self.samples.append(sample)
        self.lines = lines[self.samples]

    def count_lasting(self) -> int:
        """The number of its lines that are unlike every earlier one, and stay for a while."""
        lasting = np.flatnonzero(np.diff([*self.samples, np.inf]) > 1)
        earlier = (_distances(self.lines[:at], self.lines[at]) for at in lasting)
        return sum(bool((each > self.tolerance).all()) for each in earlier)


def _distances(lines: np.ndarray, line: np.ndarray) -> np.ndarray:
    return np.abs(lines - line.astype(np.int16)).max(axis=1)


def _bands(line: np.ndarray) -> Iterator[np.ndarray]:
    """A mask for each run of the line's rows."""
    for is_marked, rows in groupby(range(len(line)), lambda row: bool(line[row].any())):
        if is_marked:
            yield line & np.isin(range(len(line)), list(rows))[:, None]
