"""The imitation reward for a Stable-Baselines3 VecEnv."""

import copy
import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecMonitor

from playalong.core.errors import wrong_kind
from playalong.envs.batches import BatchSnapshot, RewardInputs, clone_batch, pick, restore_batch
from playalong.envs.episode_tracker import REAL_END, EpisodeTracker, game_reward_in
from playalong.envs.sb3_restart import layers_of, put, require_restartable, restart
from playalong.games.adapter import lives_in
from playalong.games.lineage import lineage_of_spec
from playalong.routes.route import RouteSource


class VecImitationWrapper(VecEnvWrapper):
    """`ImitationWrapper` for every env of a VecEnv, with one batch a step.

    Beside `terminal_observation`, a last step's info has the reward's `terminal_progress`.
    """

    def __init__(self, venv: VecEnv, route: RouteSource, **options: Any) -> None:
        if not isinstance(venv, VecEnv):
            raise wrong_kind("venv", "a Stable-Baselines3 VecEnv", venv)
        spec = venv.get_attr("spec", [0])[0] if venv.has_attr("spec") else None
        self._tracker = EpisodeTracker(route, venv.num_envs, lineage_of_spec(spec), **options)
        self.route, self.reward = self._tracker.route, self._tracker.reward
        self._inputs = RewardInputs(self.route, venv.observation_space, layers_of(venv))
        space = self._tracker.space(venv.observation_space)
        # Stable-Baselines3 takes no Dict inside a Dict.
        is_dict = isinstance(venv.observation_space, gym.spaces.Dict)
        self._merges = is_dict and self._tracker.options.observe_progress
        super().__init__(venv, gym.spaces.Dict(_merged(space)) if self._merges else space)
        if self._tracker.options.ends_episodes:
            require_restartable(venv)
        self._marks_real_ends = venv.has_attr(REAL_END)
        monitors = [isinstance(layer, VecMonitor) for layer in layers_of(venv)]
        self._is_monitored = any([*monitors, *venv.env_is_wrapped(Monitor)])
        self._scores, self._lengths = np.zeros(venv.num_envs), np.zeros(venv.num_envs, int)
        self._made_at = time.time()

    def reset(self) -> Any:
        everyone = range(self.num_envs)
        real_ends = self._real_ends(everyone)
        observations = self.venv.reset()
        self._inputs.check(observations)
        self._begin(everyone, observations, real_ends)
        return self._observe(observations)

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict]]:
        observations, rewards, dones, infos = self.venv.step_wait()
        infos, over = [dict(info) for info in infos], np.flatnonzero(dones).tolist()
        frames: Any = self._inputs.of_batch(observations)
        frames = list(frames) if over else frames
        truncated = [False] * self.num_envs
        for index in over:
            frames[index] = self._inputs.of_one(infos[index]["terminal_observation"])
            truncated[index] = infos[index].get("TimeLimit.truncated", False)
        terminated = [done and not cut for done, cut in zip(dones.tolist(), truncated, strict=True)]
        scores, lives = list(map(game_reward_in, infos, rewards)), list(map(lives_in, infos))
        everyone = range(self.num_envs)
        outcomes = self._tracker.step(everyone, frames, lives, scores, terminated, truncated)
        self._scores += scores
        self._lengths += 1
        for index, (outcome, info) in enumerate(zip(outcomes, infos, strict=True)):
            info.update(outcome.info)
            if not (outcome.terminated or outcome.truncated):
                continue
            last = info["terminal_observation"] if dones[index] else pick(observations, index)
            info["terminal_observation"] = self._observe(copy.deepcopy(last), index)
            info["terminal_progress"] = copy.copy(self.reward.progress(index))
            info["TimeLimit.truncated"] = outcome.truncated and not outcome.terminated
            if not dones[index]:
                if self._is_monitored:  # it logs only the episodes that end beneath it
                    seconds = round(time.time() - self._made_at, 6)
                    score, length = float(self._scores[index]), int(self._lengths[index])
                    info["episode"] = {"r": score, "l": length, "t": seconds}
                put(observations, index, self._restart(index)[0])
        if over:
            self._begin(over, observations, self._real_ends(over))
        paid, ends, cuts, _ = zip(*outcomes, strict=True)
        dones = np.logical_or(ends, cuts)
        return self._observe(observations), np.array(paid, np.float32), dones, infos

    def restart(self, index: int) -> tuple[Any, dict[str, Any]]:
        """Reset one game; return its first observation and info."""
        observation, info = self._restart(index)
        return self._observe(observation, index), info

    def clone_state(self) -> BatchSnapshot:
        """A snapshot of every game, the wrappers beneath this one, and the reward."""
        return clone_batch(layers_of(self), self._tracker)

    def restore_state(self, state: BatchSnapshot) -> None:
        restore_batch(layers_of(self), self._tracker, state)

    def _restart(self, index: int) -> tuple[Any, dict[str, Any]]:
        real_ends = self._real_ends([index])
        observation, info = restart(self.venv, index)
        self._scores[index] = self._lengths[index] = 0
        frame = self._inputs.of_one(observation)
        self._tracker.begin([index], [frame], [lives_in(info)], real_ends)
        return observation, info

    def _begin(self, indices: Sequence[int], observations: Any, real_ends: list[Any]) -> None:
        rows = list(indices)
        self._scores[rows] = self._lengths[rows] = 0
        lives = [lives_in(self.unwrapped.reset_infos[index]) for index in rows]
        self._tracker.begin(rows, self._inputs.of_batch(observations)[rows], lives, real_ends)

    def _real_ends(self, indices: Sequence[int]) -> list[Any]:
        if self._marks_real_ends:
            return self.venv.get_attr(REAL_END, list(indices))
        return [None] * len(indices)

    def _observe(self, observation: Any, index: int | None = None) -> Any:
        seen = self._tracker.observe(observation, index)
        return _merged(seen) if self._merges else seen


def _merged(nested: Any) -> dict[str, Any]:
    return {**nested["observation"], **{k: v for k, v in nested.items() if k != "observation"}}
