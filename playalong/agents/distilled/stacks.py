"""What a plain agent sees: the last four pictures, small and grey, as in DQN, or the state."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from playalong.agents.interface import Interface
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.games.adapter import TimeStep
from playalong.games.states import flat_state
from playalong.routes.progress import Progress

DEPTH, SIDE = 4, 84
SPACE = gym.spaces.Box(0, 255, (DEPTH, SIDE, SIDE), np.uint8)
FORMAT = FrameFormat(SIDE, SIDE, grey=True)


class Stacks:
    """As `Episodes`, with no route. Points scored stand in for checkpoints, to tell a stall."""

    checkpoints, needs_pictures = 0, True

    def __init__(self) -> None:
        self._stacks: dict[int, np.ndarray] = {}
        self._progress: dict[int, Progress] = {}

    def _seen(self, time_step: TimeStep) -> np.ndarray:
        return prepare_frame(time_step.picture, FORMAT)[..., 0]

    def begin(self, episode: int, time_step: TimeStep) -> None:
        self._stacks[episode] = self._seen(time_step)[None].repeat(DEPTH, 0)
        self._progress[episode] = Progress()

    def step(
        self, episodes: Sequence[int], choices: Sequence[Any], time_steps: Sequence[TimeStep]
    ) -> list[float]:
        for episode, time_step in zip(episodes, time_steps, strict=True):
            newest = self._seen(time_step)[None]
            self._stacks[episode] = np.concatenate([self._stacks[episode][1:], newest])
            self._progress[episode].begin_step(None)
            if time_step.reward:
                self._progress[episode].move_to(0)
        return [0.0] * len(episodes)

    def observe(self, episodes: Sequence[int]) -> np.ndarray:
        return np.array([self._stacks[episode] for episode in episodes])

    def newest(self, episode: int) -> np.ndarray:
        return self._stacks[episode][-1]

    def windows(self, episodes: Sequence[int]) -> torch.Tensor:
        """As a student takes them, with time last."""
        return torch.from_numpy(np.array([self._stacks[each] for each in episodes])).movedim(1, -1)

    def progress(self, episode: int) -> Progress:
        return self._progress[episode]

    def pay_at_end(self, episode: int) -> float:
        return 0.0


class States(Stacks):
    needs_pictures = False

    def _seen(self, time_step: TimeStep) -> np.ndarray:
        return flat_state(time_step.observation).astype(np.float32)

    def observe(self, episodes: Sequence[int]) -> np.ndarray:
        return np.array(list(map(self.newest, episodes)))


def stacks_for(interface: Interface) -> Stacks:
    return Stacks() if interface.state is None else States()
