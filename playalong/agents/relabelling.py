"""Sharing out a reward that is known only at an episode's end over the steps that earned it."""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper


class Relabelling(VecEnvWrapper):
    """Moves a finished episode's `revisions` off its last step, and into the model's `buffer`.

    A step that the buffer no longer holds has been learned from with the reward that it first got.
    """

    buffer: ReplayBuffer | RolloutBuffer

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self._stored = np.zeros(venv.num_envs, int)  # steps of each game's present episode

    def reset(self) -> Any:
        self._stored[:] = 0
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        buffer = self.buffer
        for index in np.flatnonzero(dones):
            earlier = np.asarray(infos[index]["finished"].revisions[:-1])
            rewards[index] -= earlier.sum()
            count = min(len(earlier), self._stored[index], buffer.size())
            rows = (buffer.pos + np.arange(-count, 0)) % buffer.buffer_size
            buffer.rewards[rows, index] += earlier[len(earlier) - count :]
        self._stored = np.where(dones, 0, self._stored + 1)
        return observations, rewards, dones, infos
