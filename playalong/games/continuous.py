"""Continuous actions as a finite set, for searches and audits to choose from."""

from itertools import product

import gymnasium as gym
import numpy as np

_MOST_FOR_A_GRID = 3  # dimensions, which give 27 actions


def bounds(space: gym.spaces.Box) -> np.ndarray:
    """Lows and highs. An open end is taken to lie 2 from the other, or 1 from zero."""
    low, high = space.low, space.high
    low = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
    return np.array([low, np.where(np.isfinite(high), high, low + 2)], space.dtype)


def action_grid(space: gym.spaces.Box) -> np.ndarray:
    """Each dimension at rest, low or high; with many, one at a time. All at rest comes first."""
    low, high = bounds(space).reshape(2, -1)
    rest = np.where((low < 0) & (high > 0), 0, (low + high) / 2)
    levels = np.array([np.where(low == 0, 0, rest), np.where(low == 0, rest, low), high])
    if (size := len(low)) <= _MOST_FOR_A_GRID:
        picks = np.array(list(product(range(3), repeat=size)))
    else:
        picks = np.vstack(
            [np.zeros(size, int), np.eye(size, dtype=int), 2 * np.eye(size, dtype=int)]
        )
    return levels[picks, np.arange(size)].reshape(-1, *space.shape).astype(space.dtype)
