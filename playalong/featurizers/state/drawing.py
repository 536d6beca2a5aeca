"""Labelled frames for the reader. The simulator draws its own play, so each label is exact."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from playalong.core.frames import FrameFormat, prepare_frame
from playalong.games.action_spaces import random_actions
from playalong.games.adapter import Game, TimeStep
from playalong.games.states import flat_state

Policy = Callable[[np.ndarray, bool], Any]
"""From an observation, and whether it is an episode's first, to an action."""


class DrawnClip(NamedTuple):
    frames: np.ndarray
    labels: np.ndarray
    """For each frame, the observation and then, if the env has one, the settable state vector."""


def label_of(game: Game, time_step: TimeStep) -> np.ndarray:
    settable = game.get_state_vector() if game.can_set_state else ()
    return np.concatenate([flat_state(time_step.observation), settable])


class Player:
    """Plays short clips with random actions, or with a policy's. `steps` counts what it played."""

    def __init__(self, game: Game, size: FrameFormat, rng: np.random.Generator) -> None:
        self.game, self._size, self._rng, self.steps = game, size, rng, 0

    def play(
        self, start: np.ndarray | None = None, policy: Policy | None = None
    ) -> Iterator[TimeStep]:
        """One episode, undrawn. It begins at a reset, or a step after the state `start`."""
        game, actions = self.game, random_actions(self.game, self._rng)
        time_step = game.reset(int(self._rng.integers(2**31)), draw=False)
        if start is None:
            yield time_step
        else:
            game.set_state_vector(start)
        is_first = True
        while not time_step.over:
            action = policy(time_step.observation, is_first) if policy else next(actions)
            time_step, is_first = game.step(action, draw=False), False
            self.steps += 1
            yield time_step

    def clip(self, time_steps: Iterator[TimeStep], gap: int, most_frames: int) -> DrawnClip:
        """Every `gap`th of these steps, drawn and labelled."""
        frames, labels = list[np.ndarray](), list[np.ndarray]()
        for step, time_step in enumerate(time_steps):
            if step % gap == 0 and (frames or not time_step.over):
                picture = self.game.picture(time_step.observation)
                frames.append(np.array(prepare_frame(picture, self._size)))
                labels.append(label_of(self.game, time_step))
                if len(frames) == most_frames:
                    break
        return DrawnClip(np.array(frames), np.array(labels, np.float32))
