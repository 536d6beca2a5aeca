"""Actions that are arrays, as a finite set for searches and audits to choose from."""

import math
from collections.abc import Iterator
from itertools import product, repeat
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

if TYPE_CHECKING:
    from playalong.games.adapter import Game

_LONGEST_HOLD = 32  # steps, on average
_STRONGEST = 4  # above 1, most actions are at a bound
_MOST_FOR_A_GRID = 3  # dimensions, which give 27 actions
_MOST_COMBINATIONS = 64  # of buttons or switches. With more, one is changed at a time.
ARRAY_SPACES = (gym.spaces.Box, gym.spaces.MultiDiscrete, gym.spaces.MultiBinary)


def as_box(space: gym.Space) -> gym.spaces.Box:
    """The space as a `Box`. `MultiDiscrete` and `MultiBinary` become boxes of whole numbers."""
    if isinstance(space, gym.spaces.MultiDiscrete):
        return gym.spaces.Box(
            space.start, space.start + space.nvec - 1, dtype=space.nvec.dtype.type
        )
    if isinstance(space, gym.spaces.MultiBinary):
        return gym.spaces.Box(0, 1, space.shape, np.int8)
    assert isinstance(space, gym.spaces.Box)
    return space


def combinations(space: gym.spaces.Box) -> np.ndarray:
    """Every action in a small box of whole numbers. All at their lowest comes first."""
    low, high = space.low.ravel().tolist(), space.high.ravel().tolist()
    values = [range(int(first), int(last) + 1) for first, last in zip(low, high, strict=True)]
    chosen: list = [low]
    if math.prod(map(len, values)) <= _MOST_COMBINATIONS:
        chosen = list(product(*values))
    else:
        for at, own in enumerate(values):
            chosen += [[*low[:at], value, *low[at + 1 :]] for value in own[1:]]
    return np.array(chosen, space.dtype).reshape(-1, *space.shape)


def bounds(space: gym.spaces.Box) -> np.ndarray:
    """Lows and highs. An open end is taken to lie 2 from the other, or 1 from zero."""
    low, high = space.low, space.high
    low = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
    return np.array([low, np.where(np.isfinite(high), high, low + 2)], space.dtype)


def action_grid(space: gym.spaces.Box) -> np.ndarray:
    """Each dimension at rest, low or high; with many, one at a time. All at rest comes first."""
    low, high = bounds(space).reshape(2, -1)
    rest = np.where((low < 0) & (high > 0), 0, low / 2 + high / 2)
    levels = np.array([np.where(low == 0, 0, rest), np.where(low == 0, rest, low), high])
    if (size := len(low)) <= _MOST_FOR_A_GRID:
        picks = np.array(list(product(range(3), repeat=size)))
    else:
        picks = np.vstack(
            [np.zeros(size, int), np.eye(size, dtype=int), 2 * np.eye(size, dtype=int)]
        )
    return levels[picks, np.arange(size)].reshape(-1, *space.shape).astype(space.dtype)


def random_actions(game: "Game", rng: np.random.Generator) -> Iterator[Any]:
    """One episode's, without end. Episodes differ in how hard they push, and for how long."""
    release, strength = _LONGEST_HOLD ** -rng.random(), _STRONGEST ** rng.uniform(-1, 1)
    space = game.env.action_space
    while True:
        if isinstance(space, gym.spaces.Box):
            low, high = bounds(space)
            middle = (low + high) / 2
            action = (middle + strength * (rng.uniform(low, high) - middle)).clip(low, high)
        else:
            action = int(rng.choice(game.actions))
        yield from repeat(action, rng.geometric(release))
