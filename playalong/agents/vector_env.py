"""The vector env that the agent trains on: games, the public wrapper, and its observations."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper

from playalong.agents.cues import Memory
from playalong.agents.interface import Interface
from playalong.agents.observations import make_observer
from playalong.agents.tuning import ObservationSettings
from playalong.core.errors import InputError, wrong_kind
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.envs.batches import pick
from playalong.envs.sb3_wrapper import VecImitationWrapper
from playalong.games.adapter import Game, TimeStep
from playalong.games.states import flat_state
from playalong.rewards.base import Reward

_STATE = "game_state"
_LARGE_SCREEN = 300 * 300  # pixels


class _Pictures(gym.Wrapper):
    """Any game as pictures in, and the policy's choice out. Infos hold its own observation."""

    def __init__(self, game: Game, size: FrameFormat, interface: Interface) -> None:
        super().__init__(game.env)
        self._game, self._size, self._interface = game, size, interface
        self.observation_space = gym.spaces.Box(0, 255, size.shape, np.uint8)
        self.action_space = interface.space(game.actions)

    def close(self) -> None:
        self._game.close()

    def _info(self, time_step: TimeStep) -> dict[str, Any]:
        return {
            **time_step.info,
            _STATE: flat_state(time_step.observation) if self._interface.state else None,
        }

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        time_step = self._game.reset(seed)
        return prepare_frame(time_step.picture, self._size), self._info(time_step)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        game, interface = self._game, self._interface
        time_step = game.hold(interface.action(action, game.actions), interface.hold)
        picture = prepare_frame(time_step.picture, self._size)
        # A copy of a last picture, since the game is about to draw its next episode's first.
        picture = picture.copy() if time_step.over else picture
        return (
            picture,
            time_step.reward,
            time_step.terminated,
            time_step.truncated,
            self._info(time_step),
        )


class _Games(DummyVecEnv):
    """Without its deep copies of every picture and info, which the reward has no need of."""

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict]]:
        (pictures,), infos = self.buf_obs.values(), []
        for index, (env, action) in enumerate(zip(self.envs, self.actions, strict=True)):
            picture, self.buf_rews[index], terminated, truncated, info = env.step(action)
            info["TimeLimit.truncated"] = truncated and not terminated
            self.buf_dones[index] = terminated or truncated
            if terminated or truncated:
                info["terminal_observation"], info[_STATE] = picture, np.copy(info[_STATE])
                picture, self.reset_infos[index] = env.reset()
            pictures[index] = picture
            infos.append(info)
        return pictures, self.buf_rews.copy(), self.buf_dones.copy(), infos


def paid_games(
    games: Sequence[Game], reward: Reward, interface: Interface = Interface(), **options: Any
) -> VecImitationWrapper:
    reward, (height, width, channels) = reward.held(), games[0].reset().picture.shape
    size = FrameFormat(width, height, channels == 1)
    if height * width > _LARGE_SCREEN:  # a vector env would copy it at every step
        size = reward.route.featurizer.frame_format
    pictures = _Games([partial(_Pictures, game, size, interface) for game in games])
    return VecImitationWrapper(pictures, reward.route, reward=reward, **options)


class AgentObservations(VecEnvWrapper):
    """Replaces an imitation wrapper's observations with those of the default agent."""

    venv: VecImitationWrapper

    def __init__(
        self,
        venv: VecImitationWrapper,
        settings: ObservationSettings = ObservationSettings(),
        interface: Interface = Interface(),
    ) -> None:
        if not isinstance(venv, VecImitationWrapper):
            raise wrong_kind("envs", "a VecImitationWrapper, outside any other wrapper", venv)
        actions = venv.action_space
        if not isinstance(actions, gym.spaces.Box) and not (
            isinstance(actions, gym.spaces.Discrete) and actions.start == 0
        ):
            raise InputError(
                f"the agent needs a Box, or discrete actions that count from 0, not {actions}"
            )
        self.reward = venv.reward
        self.observer = make_observer(self.reward, actions, interface, settings)
        super().__init__(venv, self.observer.space)
        self.memories: dict[int, Memory] = {}

    def reset(self) -> dict[str, np.ndarray]:
        self.venv.reset()
        for index in range(self.num_envs):
            self._begin(index)
        return self.observe(range(self.num_envs))

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions.tolist()
        self.venv.step_async(actions)

    def step_wait(self) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, list[dict]]:
        _, rewards, dones, infos = self.venv.step_wait()
        ends = [done and info["terminal_progress"] for done, info in zip(dones, infos, strict=True)]
        everyone = [end or self.reward.progress(index) for index, end in enumerate(ends)]
        seen = self.observer.placed([progress.seen for progress in everyone])
        for index, (progress, info) in enumerate(zip(everyone, infos, strict=True)):
            action, before = self._actions[index], self.memories[index]
            memory = self.observer.remember(seen[index], action, before, info.get(_STATE))
            self.memories[index] = memory
            if dones[index]:
                info["terminal_observation"] = pick(self.observer.observe([memory], [progress]), 0)
                self._begin(index)
        return self.observe(range(self.num_envs)), rewards, dones, infos

    def restart(self, index: int) -> tuple[Any, dict[str, Any]]:
        _, info = self.venv.restart(index)
        self._begin(index, info)
        return pick(self.observe([index]), 0), info

    def observe(self, indices: Sequence[int]) -> dict[str, np.ndarray]:
        memories = [self.memories[index] for index in indices]
        return self.observer.observe(memories, [self.reward.progress(index) for index in indices])

    def _begin(self, index: int, info: dict[str, Any] | None = None) -> None:
        state = (info or self.unwrapped.reset_infos[index]).get(_STATE)
        self.memories[index] = self.observer.remember(self.reward.progress(index).seen, state=state)
