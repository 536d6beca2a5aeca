"""`playalong/Retro-v0`: a stable-retro game with frame skip, sticky actions and snapshots."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.core.errors import require_count
from playalong.games.controls import Controls
from playalong.games.emulator import DIRECTIONS
from playalong.games.retro.console import Console, SavedState
from playalong.games.retro.emulator import RetroEmulator
from playalong.games.sticky import StickyActions

_KEYS = {name: name.lower() for name in (*DIRECTIONS, *"ABCXYZLR")}


class RetroGame(StickyActions, gym.Env):
    """Action ids are those of stable-retro's `Actions.DISCRETE`: the useful button combinations.

    `state` names one of the game's saved starts. `info` has the game's variables.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    idle_action = 0

    def __init__(
        self,
        game: str = "Airstriker-Genesis-v0",
        state: str | None = None,
        frameskip: int = 4,
        repeat_action_probability: float = 0.25,
        render_mode: str | None = None,
    ) -> None:
        require_count(frameskip=frameskip)
        StickyActions.__init__(self, repeat_action_probability)
        self._game, self._state, self._console = game, state, Console(game, state)
        self.frameskip, self.render_mode = frameskip, render_mode
        rate = round(self._console.frames_per_second) / frameskip
        self.metadata = {**self.metadata, "render_fps": rate}
        self.action_space = gym.spaces.Discrete(len(self._console.buttons))
        self.observation_space = gym.spaces.Box(0, 255, self._console.screen().shape, np.uint8)

    @property
    def protocol(self) -> str | None:
        return "sticky" if self._stickiness else None

    def make_exact(self) -> None:
        self.turn_off_sticky_actions()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._console.reset()
        self._held = self.idle_action
        return self._console.screen(), self._console.outcome()[2]

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        return self.step_frames([action] * self.frameskip)

    def step_frames(
        self, actions: Sequence[int]
    ) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """A step with an action for each frame."""
        total = 0.0
        for action in actions:
            self._console.step(self._pressed(action))
            reward, is_over, variables = self._console.outcome()
            total += reward
            if is_over:  # the game may go on to its title screen, which would hide that
                break
        return self._console.screen(), total, is_over, False, variables

    def emulator(self) -> RetroEmulator:
        return RetroEmulator(self._game, self._state)

    def render(self) -> Any:
        return self._console.screen().copy() if self.render_mode == "rgb_array" else None

    def keyboard_controls(self) -> Controls:
        chords = [
            frozenset(_KEYS.get(name, "space") for name in pressed)
            for pressed in self._console.buttons
        ]
        return Controls(chords, "arrows move, and each button is its own letter")

    def clone_state(self) -> tuple[SavedState, int]:
        return self._console.snapshot(), self._held

    def restore_state(self, state: tuple[SavedState, int]) -> None:
        self._console.restore(state[0])
        self._held = state[1]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_console": self._console.snapshot()}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._console = Console(self._game, self._state)
        self._console.restore(attributes["_console"])
