"""The score lines that a clip shows, in order. They are compared as pictures, and never read."""

import zlib
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from playalong.demos.judging.score_line import Seeing, ink_tolerance, written_in
from playalong.demos.judging.settings import JudgingSettings

_MARGIN = 4  # rows around the line, on which its ink depends
_TIE = 10  # of 255


class Milestones:
    """`filmed` are samples of the clip, `line` is the judge's mask of their score line, and
    `opening` is a screen of the game with the clip's first score.

    The mask may also hold bricks or an inventory. Whatever is earned there changes the score too,
    so only the band of rows that comes to rest most often is used.
    """

    def __init__(
        self, filmed: np.ndarray, line: np.ndarray, see: Seeing, opening: np.ndarray
    ) -> None:
        self._see, self._settings = see, JudgingSettings()
        found = [(self._changes(filmed, band, opening), band) for band in _bands(line)]
        (samples, self._tolerance), self._band = max(
            found, key=lambda each: np.count_nonzero(np.diff(each[0][0]) > 1)
        )
        self.samples = samples
        """For each milestone, the first sample that shows it."""
        self._lines = self._written_in(filmed, self._band)[samples]
        rows = np.flatnonzero(self._band.any(axis=1)) * len(opening) / len(line)
        self._rows = slice(max(0, int(rows[0]) - _MARGIN), int(rows[-1]) + 1 + _MARGIN)
        self._known: dict[int, tuple[int, list[int]]] = {}

    def shown_by(self, screen: np.ndarray) -> tuple[int, list[int]]:
        """A key for the screen's score line, or 0 if it is blank, and the milestones like it."""
        if (key := zlib.crc32(screen[self._rows].data)) not in self._known:
            (line,) = self._written_in(self._see(screen)[None], self._band)
            apart, marks = np.abs(self._lines - line).max(axis=1), line > line.max() / 2
            alike = np.flatnonzero(apart <= min(self._tolerance, apart.min() + _TIE))
            is_blank = line.max() <= self._settings.ink
            self._known[key] = 0 if is_blank else zlib.crc32(marks.data), alike.tolist()
        return self._known[key]

    def _written_in(self, pictures: np.ndarray, band: np.ndarray) -> np.ndarray:
        return written_in(pictures, band, self._settings).astype(np.int16)

    def _changes(
        self, filmed: np.ndarray, band: np.ndarray, opening: np.ndarray
    ) -> tuple[list[int], float]:
        """The samples at which a band changes, and how much two views of one line may differ."""
        settings, lines = self._settings, self._written_in(filmed, band)
        apart = np.abs(lines - self._written_in(self._see(opening)[None], band)).max(axis=1)
        tolerance, firsts = ink_tolerance(apart, settings), [0]
        for sample, line in enumerate(lines):
            if np.abs(line - lines[firsts[-1]]).max() > tolerance:
                firsts.append(sample)
        return firsts, tolerance


def _bands(line: np.ndarray) -> Iterator[np.ndarray]:
    """A mask for each run of the line's rows."""
    for is_marked, rows in groupby(range(len(line)), lambda row: bool(line[row].any())):
        if is_marked:
            yield line & np.isin(range(len(line)), list(rows))[:, None]
