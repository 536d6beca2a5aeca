"""Sequences of observations, from which a few consecutive ones are drawn at a time."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch

from playalong.agents.distilled.stacks import DEPTH

AROUND = np.arange(DEPTH) - 1
"""Times from an action's own: as in VPT, the inverse model sees both its past and its future."""
BEFORE = np.arange(1 - DEPTH, 1)
"""What a policy sees."""


class Windows:
    """A ring of observations and the action after each. No window crosses a sequence's end."""

    def __init__(self, size: int, example: np.ndarray, outputs: int = 0) -> None:
        self._seen = np.zeros((size, *example.shape), example.dtype)
        self.actions = np.zeros((size, outputs), np.float32)
        self._ends = np.zeros((size, 2), int)  # each row's sequence, counted over all ever added
        self._added = 0

    @classmethod
    def of(cls, sequences: Sequence[np.ndarray]) -> Self:
        made = cls(sum(map(len, sequences)), sequences[0][0])
        for sequence in sequences:
            made.add(sequence, np.empty((len(sequence) - 1, 0)))
        return made

    def add(self, seen: np.ndarray, actions: np.ndarray) -> None:
        """`seen` has one more entry than `actions`."""
        first, self._added = self._added, self._added + len(seen)
        places = np.arange(first, self._added) % len(self._seen)
        self._seen[places], self._ends[places] = seen, (first, self._added - 1)
        self.actions[places[:-1]] = actions

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Rows at which an action was taken."""
        size = len(self._seen)
        oldest = self._added - size + DEPTH if self._added > size else 0
        rows = rng.integers(oldest, self._added, count)
        return np.minimum(rows, self._ends[rows % size, 1] - 1)

    def actions_at(self, rows: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self.actions[rows % len(self._seen)])

    def at(self, rows: np.ndarray, times: np.ndarray) -> torch.Tensor:
        """(rows, ..., times). A sequence's first and last observations pad it."""
        first, last = self._ends[rows % len(self._seen)].T[..., None]
        places = (rows[:, None] + times).clip(first, last) % len(self._seen)
        return torch.from_numpy(self._seen[places]).movedim(1, -1).contiguous()
