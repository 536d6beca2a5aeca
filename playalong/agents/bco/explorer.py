"""How one episode of own play strays from the policy, so that actions' effects can be seen."""

from typing import Any

import gymnasium as gym
import numpy as np

_LEAST_SCALE, _MOST_SCALE = 0.03, 2  # of a random episode's actions, in halves of their range
_MOST_MEMORY = 0.5


class Explorer:
    """With no `noise` the policy is ignored. Otherwise that is the most by which it is changed.

    Each dimension of a continuous action gets a scale of its own. If all were alike, a brake would
    always cancel the throttle, and no episode would show what either does.
    """

    def __init__(self, space: gym.Space, rng: np.random.Generator, noise: float | None) -> None:
        self._space, self._rng, self._is_random = space, rng, noise is None
        size, self._memory = gym.spaces.flatdim(space), _MOST_MEMORY * rng.random()
        if noise is None:
            self._scales = np.exp(rng.uniform(np.log(_LEAST_SCALE), np.log(_MOST_SCALE), size))
        else:
            self._scales = noise * rng.random(size)
        self._drift = rng.standard_normal(size)

    def choose(self, outputs: np.ndarray) -> Any:
        """The episode's next choice, given the policy's logits or continuous action."""
        rng, space = self._rng, self._space
        if not isinstance(space, gym.spaces.Box):
            if self._is_random or rng.random() < self._scales[0]:
                return int(rng.integers(len(outputs)))
            return int((outputs + rng.gumbel(size=len(outputs))).argmax())
        fresh = rng.standard_normal(len(outputs)) * (1 - self._memory**2) ** 0.5
        self._drift = self._memory * self._drift + fresh
        middle = (outputs * (not self._is_random)).clip(space.low, space.high)
        change = self._scales * self._drift * (space.high - space.low) / 2
        return (middle + change).clip(space.low, space.high)
