"""State vectors: reading one from an observation, and setting a simulator's.

An env may offer `get_state_vector()` and `set_state_vector(vector)`, and also `state_limits()`.
Stock MuJoCo, Box2D, classic control and PushT envs are given them here.
"""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.games.box2d import StockBox2D
from playalong.games.mujoco import StockMujoco, is_mujoco_data


def is_state_space(space: gym.Space) -> bool:
    """Whether it holds only vectors of real numbers, such as positions, speeds and goals."""
    if isinstance(space, gym.spaces.Dict):
        return all(map(is_state_space, space.values()))
    return isinstance(space, gym.spaces.Box) and len(space.shape) == 1 and space.dtype.kind == "f"


def flat_state(observation: Any) -> np.ndarray:
    """One vector, or a row for each of a batch. A `Dict`'s parts are joined in key order."""
    if isinstance(observation, Mapping):
        return np.concatenate([flat_state(observation[key]) for key in sorted(observation)], -1)
    return np.asarray(observation)


class _StockClassicControl:
    """Its first `angles` numbers go as cosines and sines, since a network cannot read a wrap."""

    def __init__(self, env: Any, angles: int) -> None:
        self._env, self._angles = env, angles

    def get_state_vector(self) -> np.ndarray:
        angles, others = np.split(np.array(self._env.state, float), [self._angles])
        return np.concatenate([np.cos(angles), np.sin(angles), others])

    def set_state_vector(self, vector: np.ndarray) -> None:
        cosines, sines, others = np.split(vector, [self._angles, 2 * self._angles])
        self._env.state = np.concatenate([np.arctan2(sines, cosines), others])


class _StockPushT:
    def __init__(self, env: Any) -> None:
        self._env = env

    def get_state_vector(self) -> np.ndarray:
        agent, block = self._env.agent, self._env.block
        return np.array(
            [*agent.position, *block.position, np.cos(block.angle), np.sin(block.angle)]
        )

    def set_state_vector(self, vector: np.ndarray) -> None:
        agent, block = self._env.agent, self._env.block
        block.angle = np.arctan2(vector[5], vector[4])  # first, since turning it also moves it
        agent.position, block.position = tuple(vector[:2]), tuple(vector[2:4])
        for body in (agent, block):
            self._env.space.reindex_shapes_for_body(body)


_ANGLES = {"PendulumEnv": 1, "AcrobotEnv": 2}


def stock_simulator(env: Any) -> Any:
    """What sets this unwrapped env's state, if it is of a kind that is known here."""
    module, name = type(env).__module__, type(env).__name__
    if is_mujoco_data(getattr(env, "data", None)):
        return StockMujoco(env)
    if module.startswith("gymnasium.envs.box2d.") and name != "CarRacing":
        return StockBox2D(env)
    if module.startswith("gymnasium.envs.classic_control."):
        return _StockClassicControl(env, _ANGLES.get(name, 0))
    return _StockPushT(env) if module.startswith("gym_pusht.") else None
