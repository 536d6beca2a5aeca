"""The vector env for learning to track a demonstration, by its states or by its clock."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from playalong.agents.episodes import Episode
from playalong.agents.models import spaces_alone
from playalong.envs.batches import pick
from playalong.envs.endings import PAUSED, TIME_LIMIT
from playalong.games.adapter import Game, TimeStep
from playalong.routes.progress import Progress


class TrackingEnv(DummyVecEnv, ABC):
    """The games, the reward and the policy's observations. Many episodes begin part of the way in.

    A finished episode is in `info["finished"]`.
    """

    uses_snapshots = True

    def __init__(
        self, games: Sequence[Game], seen: gym.Space, choices: gym.Space, game_reward_weight: float
    ) -> None:
        super().__init__([partial(spaces_alone, seen, choices)] * len(games))
        self._games, self._everyone, self._weight = games, range(len(games)), game_reward_weight
        self._episodes = [Episode() for _ in games]
        self._open = ExitStack()
        for game in games:
            self._open.enter_context(game)

    @abstractmethod
    def _begin(self, index: int) -> None:
        """Start this game's next episode."""

    @abstractmethod
    def _play(self, choices: np.ndarray) -> tuple[list[TimeStep], Sequence[float]]:
        """Take a step in every game, and give its reward."""

    @abstractmethod
    def _progress(self, index: int) -> Progress: ...

    @abstractmethod
    def _ending(self, index: int, time_step: TimeStep) -> tuple[str, float]:
        """Why the episode ends at this step, if it does, and any reward for that."""

    @abstractmethod
    def _observe(self, indices: Sequence[int]) -> dict[str, np.ndarray]: ...

    def _follow_on(self, index: int, time_step: TimeStep) -> None:
        """Go on from the episode that has just ended."""
        self._begin(index)

    def reset(self) -> Any:
        for index in self._everyone:
            self._begin(index)
        return self._observe(self._everyone)

    def step_wait(self) -> Any:
        time_steps, paid = self._play(self.actions)
        rewards, ended = np.array(paid, np.float32), []
        for index, (episode, time_step) in enumerate(zip(self._episodes, time_steps, strict=True)):
            episode.add_step(time_step.reward, paid[index], self._progress(index), time_step.info)
            episode.ending, more = self._ending(index, time_step)
            rewards[index] += more + self._weight * time_step.reward
            ended += [index] * bool(episode.ending)
        seen, infos = self._observe(self._everyone), [dict[str, Any]() for _ in self._everyone]
        for index in ended:
            infos[index] = {
                "finished": self._episodes[index],
                "terminal_observation": {k: part.copy() for k, part in pick(seen, index).items()},
                "TimeLimit.truncated": self._episodes[index].ending in (PAUSED, TIME_LIMIT),
            }
            self._follow_on(index, time_steps[index])
        for key, rows in self._observe(ended).items() if ended else ():
            seen[key][ended] = rows
        return seen, rewards, np.array(list(map(bool, infos))), infos

    def take_note(self, episode: Episode) -> None:
        """Hear of an episode that another worker has finished."""

    def close(self) -> None:
        self._open.close()
