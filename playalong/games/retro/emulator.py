"""A stable-retro game, one frame at a time."""

import zlib
from typing import Any

import numpy as np

from playalong.games.emulator import Emulator
from playalong.games.retro.console import Console, SavedState

_KEY_BYTES = 2048


class RetroEmulator(Emulator):
    """Plays as `stable_retro.make(game, use_restricted_actions=Actions.DISCRETE)` does."""

    def __init__(self, game: str, state: str | None = None) -> None:
        self.game, self._state, self._console = game, state, Console(game, state)
        self.buttons = self._console.buttons

    def __reduce__(self) -> tuple[Any, ...]:
        return RetroEmulator, (self.game, self._state)

    def reset(self) -> None:
        self._console.reset()

    def step(self, action: int) -> None:
        self.frames += 1
        self._console.step(action)

    def screen(self) -> np.ndarray:
        return self._console.screen()

    def screen_key(self) -> int:
        return zlib.crc32(self.screen().data)

    def state_key(self) -> bytes:
        """The memory is folded onto itself, since a search keeps thousands of keys."""
        memory = self._console.memory()
        rows = np.pad(memory, (0, -len(memory) % _KEY_BYTES)).reshape(-1, _KEY_BYTES)
        return rows.sum(axis=0, dtype=np.uint8).tobytes()

    def lives(self) -> int:
        return int(self._console.outcome()[2].get("lives", 0))

    def game_over(self) -> bool:
        return self._console.outcome()[1]

    def snapshot(self) -> SavedState:
        return self._console.snapshot()

    def restore(self, snapshot: SavedState) -> None:
        self._console.restore(snapshot)
