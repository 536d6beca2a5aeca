"""An Atari game, one frame at a time."""

import zlib
from typing import Any

import ale_py
import numpy as np
from ale_py import roms

from playalong.games.emulator import DIRECTIONS, Emulator

_BUTTONS = DIRECTIONS | {"FIRE"}
_PADDLE_BYTES = 8  # ALE keeps the paddles' positions outside RAM, at the head of a snapshot


class AtariEmulator(Emulator):
    """Plays as `gym.make("ALE/X-v5", frameskip=1, repeat_action_probability=0)` does."""

    def __init__(
        self,
        game: str,
        mode: int | None = None,
        difficulty: int | None = None,
        full_action_space: bool = False,
    ) -> None:
        self.game = game
        self._mode, self._difficulty, self._is_full = mode, difficulty, full_action_space
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._ale = ale = ale_py.ALEInterface()
        ale.setFloat("repeat_action_probability", 0.0)
        ale.setInt("random_seed", 0)
        ale.loadROM(str(roms.get_rom_path(game)))
        if mode is not None:
            ale.setMode(mode)
        if difficulty is not None:
            ale.setDifficulty(difficulty)
        self._power_on = ale.cloneState(include_rng=True)
        self.reset()
        self._actions = ale.getLegalActionSet() if full_action_space else ale.getMinimalActionSet()
        self.buttons = [frozenset(b for b in _BUTTONS if b in a.name) for a in self._actions]
        self._indices, centred = ale.getScreen(), self._paddles()
        ale.act(ale_py.Action.LEFT)
        self._has_paddles = self._paddles() != centred
        self.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        return AtariEmulator, (self.game, self._mode, self._difficulty, self._is_full)

    def reset(self) -> None:
        """Start the first episode after power-on. Later episodes can differ."""
        self._ale.restoreState(self._power_on)
        self._ale.reset_game()

    def step(self, action: int) -> None:
        self.frames += 1
        self._ale.act(self._actions[action])

    def screen(self) -> np.ndarray:
        return self._ale.getScreenRGB()

    def screen_key(self) -> int:
        self._ale.getScreen(self._indices)
        return zlib.crc32(self._indices.data)

    def state_key(self) -> bytes:
        memory = self._ale.getRAM().tobytes()
        return memory + self._paddles() if self._has_paddles else memory

    def lives(self) -> int:
        return self._ale.lives()

    def game_over(self) -> bool:
        return self._ale.game_over(with_truncation=False)

    def snapshot(self) -> ale_py.ALEState:
        return self._ale.cloneState()

    def restore(self, snapshot: ale_py.ALEState) -> None:
        self._ale.restoreState(snapshot)

    def _paddles(self) -> bytes:
        return self._ale.cloneState().serialize()[:_PADDLE_BYTES]
