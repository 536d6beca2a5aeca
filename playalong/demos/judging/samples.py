"""Evenly spaced pictures from a stream of unknown length."""

import numpy as np


class Samples:
    """Keeps up to twice `count`, and the last two."""

    def __init__(self, count: int) -> None:
        self.total = 0
        self._count, self._stride = count, 1
        self._even: list[tuple[int, int, np.ndarray]] = []
        self._last: list[tuple[int, int, np.ndarray]] = []

    def add(self, number: int, picture: np.ndarray) -> None:
        entry = (self.total, number, picture)
        self._last = [*self._last[-1:], entry]
        if self.total % self._stride == 0:
            self._even.append(entry)
        if len(self._even) > 2 * self._count:
            self._even, self._stride = self._even[::2], 2 * self._stride
        self.total += 1

    def kept(self) -> tuple[list[int], np.ndarray]:
        """Their numbers, and the pictures."""
        entries = [each for each in self._even if each[0] < self._last[0][0]] + self._last
        return [number for _, number, _ in entries], np.array([picture for *_, picture in entries])
