"""A console's game, one frame at a time. Decoding a video needs no more than this."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

Snapshot = Any
DIRECTIONS = frozenset(("UP", "DOWN", "LEFT", "RIGHT"))


class Emulator(ABC):
    """It has no randomness of its own. A copy starts from a reset."""

    game: str
    buttons: list[frozenset[str]]
    """What each of the game's actions presses. Action 0 is idle."""
    frames = 0
    """Counts every step ever taken."""

    @property
    def action_count(self) -> int:
        return len(self.buttons)

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def step(self, action: int) -> None: ...

    @abstractmethod
    def screen(self) -> np.ndarray:
        """The last frame drawn, as RGB. `restore` does not redraw it."""

    @abstractmethod
    def screen_key(self) -> int:
        """Equal for equal screens."""

    @abstractmethod
    def state_key(self) -> bytes:
        """Opaque. States with equal keys all but always have the same future."""

    @abstractmethod
    def lives(self) -> int: ...

    @abstractmethod
    def game_over(self) -> bool: ...

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None: ...
