"""Sticky actions: at each frame, the console may go on hearing the action before."""

from typing import Any

import numpy as np

from playalong.core.errors import InputError


class StickyActions:
    """For an env that is played a frame at a time. Its snapshots must keep `_held`."""

    np_random: np.random.Generator
    spec: Any

    def __init__(self, repeat_action_probability: float) -> None:
        if not 0 <= repeat_action_probability <= 1:
            raise InputError(
                f"repeat_action_probability must be from 0 to 1, not {repeat_action_probability}"
            )
        self._stickiness, self._held = repeat_action_probability, 0

    def turn_off_sticky_actions(self) -> None:
        self._stickiness = 0.0
        if self.spec is not None:
            self.spec.kwargs["repeat_action_probability"] = 0.0

    def _pressed(self, action: int) -> int:
        """The action that the console gets at this frame."""
        if action != self._held and (
            not self._stickiness or self.np_random.random() >= self._stickiness
        ):
            self._held = action
        return self._held
