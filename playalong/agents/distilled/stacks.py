"""What a distilled agent sees: the last four pictures, small and grey, as in DQN."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.core.frames import FrameFormat, prepare_frame
from playalong.games.adapter import TimeStep
from playalong.routes.progress import Progress

DEPTH, SIDE = 4, 84
SPACE = gym.spaces.Box(0, 255, (DEPTH, SIDE, SIDE), np.uint8)
_FORMAT = FrameFormat(SIDE, SIDE, grey=True)


class Stacks:
    """As `Episodes`, with no route. Points scored stand in for checkpoints, to tell a stall."""

    checkpoints = 0

    def __init__(self) -> None:
        self._stacks: dict[int, np.ndarray] = {}
        self._progress: dict[int, Progress] = {}

    def begin(self, episode: int, time_step: TimeStep) -> None:
        self._stacks[episode] = prepare_frame(time_step.picture, _FORMAT)[None, ..., 0].repeat(
            DEPTH, 0
        )
        self._progress[episode] = Progress()

    def step(
        self, episodes: Sequence[int], choices: Sequence[Any], time_steps: Sequence[TimeStep]
    ) -> list[float]:
        for episode, time_step in zip(episodes, time_steps, strict=True):
            newest = prepare_frame(time_step.picture, _FORMAT)[None, ..., 0]
            self._stacks[episode] = np.concatenate([self._stacks[episode][1:], newest])
            self._progress[episode].begin_step(None)
            if time_step.reward:
                self._progress[episode].move_to(0)
        return [0.0] * len(episodes)

    def observe(self, episodes: Sequence[int]) -> np.ndarray:
        return np.array([self._stacks[episode] for episode in episodes])

    def progress(self, episode: int) -> Progress:
        return self._progress[episode]

    def pay_at_end(self, episode: int) -> float:
        return 0.0
