"""Telling which of a picture's many look-alike states are worth trying first.

States are compared byte by byte, and no byte is given a meaning.
"""

from enum import Enum

import numpy as np

_SURE = 0.75  # share of a byte's differences that must have come to nothing
_EVIDENCE = 3.0


class Novelty(Enum):
    NEW = "has a byte that no earlier state has: the test of width-based planning, IW(1)"
    STALE = "only recombines the bytes of earlier states"
    TWIN = "differs from an earlier state only where differences come to nothing"


class Fleeting:
    """Learns where states differ to no effect, as a game's copy of the joystick does."""

    def __init__(self, size: int) -> None:
        self.lasting = np.ones(size, np.uint8)
        """1 for each byte that counts."""
        self._merged, self._tried = np.zeros(size), np.full(size, _EVIDENCE)

    def learn(self, one: bytes, other: bytes, merged: bool) -> None:
        """From two states that were given the same actions."""
        places = np.flatnonzero(np.frombuffer(one, np.uint8) != np.frombuffer(other, np.uint8))
        if len(places):
            # A merge clears every byte. Otherwise any one of them may be to blame.
            self._tried[places] += 1 if merged else 1 / len(places) ** 2
            self._merged[places] += merged
            self.lasting[places] = self._merged[places] < _SURE * self._tried[places]


class Seen:
    """The states of one picture so far."""

    def __init__(self) -> None:
        self._first: np.ndarray | None = None
        self._values: set[int] = set()
        self._kinds: set[int] = set()

    def add(self, state: bytes, fleeting: Fleeting) -> Novelty:
        values = np.frombuffer(state, np.uint8)
        kind = hash((values * fleeting.lasting).tobytes())
        if kind in self._kinds:
            return Novelty.TWIN
        self._kinds.add(kind)
        if self._first is None:
            self._first = values
            return Novelty.NEW
        before, places = (
            len(self._values),
            np.flatnonzero((values ^ self._first) * fleeting.lasting),
        )
        self._values.update((places * 256 + values[places]).tolist())
        return Novelty.NEW if len(self._values) > before else Novelty.STALE
