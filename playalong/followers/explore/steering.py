"""Which actions tend to move the avatar which way, as seen during the search itself."""

import math

import numpy as np

_DIRECTIONS = 8
STILL = _DIRECTIONS


def no_moves(actions: int) -> np.ndarray:
    """A table that counts moves, by direction and action."""
    return np.zeros((_DIRECTIONS + 1, actions))


def direction(across: float, down: float, least_move: float) -> int:
    if not math.hypot(across, down) >= least_move:  # true for NaN, too
        return STILL
    return round(math.atan2(down, across) / math.tau * _DIRECTIONS) % _DIRECTIONS


class Steering:
    def __init__(self, moves: np.ndarray, sharpness: float) -> None:
        likelihoods = (moves + 0.5) / (moves + 0.5).sum(axis=0)
        self._totals = np.cumsum(likelihoods**sharpness, axis=1)

    def action(self, towards: int, rng: np.random.Generator) -> int:
        totals = self._totals[towards]
        return int(totals.searchsorted(rng.random() * totals[-1]))
