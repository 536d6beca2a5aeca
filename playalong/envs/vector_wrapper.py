"""The imitation reward for a Gymnasium vector env."""

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from playalong.core.errors import InputError, wrong_kind
from playalong.envs.batches import BatchSnapshot, RewardInputs, clone_batch, restore_batch
from playalong.envs.episode_tracker import REAL_END, EpisodeTracker, Outcome, game_reward_in
from playalong.games.lineage import lineage_of_spec
from playalong.routes.route import RouteSource


def _autoreset_mode(env: gym.vector.VectorEnv) -> AutoresetMode:
    # `metadata` can be shared between instances, so the attribute comes first.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    return AutoresetMode(mode or AutoresetMode.NEXT_STEP)


def _lives(info: dict[str, Any], count: int) -> list[Any]:
    if "lives" not in info:
        return [None] * count
    given = zip(np.asarray(info["lives"]).tolist(), info.get("_lives", [True] * count), strict=True)
    return [lives if is_given else None for lives, is_given in given]


class VectorImitationWrapper(gym.vector.VectorWrapper):
    """`ImitationWrapper` for every env at once, in any autoreset mode, with one batch a step."""

    def __init__(self, env: gym.vector.VectorEnv, route: RouteSource, **options: Any) -> None:
        if not isinstance(env, gym.vector.VectorEnv):
            raise wrong_kind("env", "a Gymnasium vector env", env)
        super().__init__(env)
        call = getattr(env.unwrapped, "call", None)
        spec = env.unwrapped.spec if call is None else call("spec")[0]
        self._tracker = EpisodeTracker(route, env.num_envs, lineage_of_spec(spec), **options)
        self.route, self.reward = self._tracker.route, self._tracker.reward
        self._mode = _autoreset_mode(env)
        if self._mode == AutoresetMode.SAME_STEP and self._tracker.options.ends_episodes:
            raise InputError(
                "end_on_life_loss, end_at_route_end and patience cannot be served in SAME_STEP "
                "autoreset mode; use NEXT_STEP or DISABLED, or ImitationWrapper on each env"
            )
        self._inputs = RewardInputs(self.route, env.single_observation_space, self._layers())
        if self._tracker.options.observe_progress:
            self.single_observation_space = self._tracker.space(env.single_observation_space)
            self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._ended = np.zeros(env.num_envs, bool)
        self._ended_by_us = np.zeros(env.num_envs, bool)
        self._marks_real_ends = call is not None and all(call("has_wrapper_attr", REAL_END))

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        mask = np.array((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        real_ends = self._real_ends()
        # A copy, because the inner env pops the mask.
        observations, info = self.env.reset(seed=seed, options=copy.copy(options))
        self._inputs.check(observations)
        self._ended[mask] = self._ended_by_us[mask] = False
        self._begin(mask, observations, info, real_ends)
        idle = [self._tracker.idle_info(index) for index in range(self.num_envs)]
        return self._tracker.observe(observations), {**info, **self._batched(idle)}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        everyone, restarting = range(self.num_envs), self._ended
        resets = self._mode == AutoresetMode.NEXT_STEP and restarting.any()
        real_ends = self._real_ends() if resets else []
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        info, game_over = dict(info), np.logical_or(terminated, truncated)
        playing: Sequence[int] = everyone
        if resets:
            if (ours := restarting & self._ended_by_us).any():
                real_ends = np.where(ours, self._real_ends(), real_ends).tolist()
                observations, info = self._restart(ours, info)
            self._begin(restarting, observations, info, real_ends)
            playing, game_over = np.flatnonzero(~restarting).tolist(), game_over & ~restarting

        frames: Any = self._inputs.of_batch(observations)
        lives, scores = _lives(info, self.num_envs), game_reward_in(info, rewards).tolist()
        if replaced := self._mode == AutoresetMode.SAME_STEP and game_over.any():
            frames, last = list(frames), info.get("final_info", {})
            last_lives, last_scores = _lives(last, self.num_envs), game_reward_in(last, scores)
            for index in np.flatnonzero(game_over).tolist():
                frames[index] = self._inputs.of_one(info["final_obs"][index])
                scores[index] = last_scores[index]
                if last:  # ALE's own vector env leaves the last lives in `info`
                    lives[index] = last_lives[index]
        steps = [frames, lives, scores, terminated.tolist(), truncated.tolist()]
        if playing is not everyone:
            steps = [[each[index] for index in playing] for each in steps]
        outcomes = self._tracker.step(playing, *steps)

        if playing is not everyone:
            played = dict(zip(playing, outcomes, strict=True))
            idle = [Outcome(0.0, False, False, self._tracker.idle_info(i)) for i in everyone]
            outcomes = [played.get(index, idle[index]) for index in everyone]
        paid, ends, cuts, infos = zip(*outcomes, strict=True)
        terminated, truncated = np.array(ends), np.array(cuts)
        self._ended = terminated | truncated
        self._ended_by_us = self._ended & ~game_over
        info.update(self._batched(infos))
        if replaced:
            self._describe_final_step(game_over, infos, info)
            self._begin(game_over, observations, info, self._real_ends())
        observations = self._tracker.observe(observations)
        return observations, np.array(paid, float), terminated, truncated, info

    def clone_state(self) -> BatchSnapshot:
        """A snapshot of every game, the wrappers beneath this one, and the reward."""
        return clone_batch(self._layers(), self._tracker)

    def restore_state(self, state: BatchSnapshot) -> None:
        restore_batch(self._layers(), self._tracker, state)

    def _layers(self) -> list[Any]:
        layers: list[Any] = [self]
        while isinstance(layers[-1], gym.vector.VectorWrapper):
            layers.append(layers[-1].env)
        return layers

    def _real_ends(self) -> Any:
        base: Any = self.env.unwrapped
        return base.get_attr(REAL_END) if self._marks_real_ends else [None] * self.num_envs

    def _begin(
        self, mask: np.ndarray, observations: Any, info: dict[str, Any], real_ends: Any
    ) -> None:
        indices = np.flatnonzero(mask).tolist()
        seen = self._inputs.of_batch(observations), _lives(info, self.num_envs), real_ends
        self._tracker.begin(indices, *([each[index] for index in indices] for each in seen))

    def _restart(self, mask: np.ndarray, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Reset the episodes that only this wrapper knows to be over."""
        observations, fresh = self.env.reset(options={"reset_mask": mask.copy()})
        for key, values in fresh.items():
            if isinstance(values, np.ndarray) and key in info:
                info[key] = info[key].copy()
                info[key][mask] = values[mask]
        return observations, info

    def _describe_final_step(
        self, replaced: np.ndarray, infos: Sequence[dict[str, Any]], info: dict[str, Any]
    ) -> None:
        if "final_info" in info:
            info["final_info"] = {**info["final_info"], **self._batched(infos, replaced)}
        if self._tracker.options.observe_progress:
            finals = np.full(self.num_envs, None, object)
            for index in np.flatnonzero(replaced).tolist():
                finals[index] = self._tracker.observe(info["final_obs"][index], index)
            info.update(final_obs=finals, _final_obs=replaced)

    def _batched(
        self, infos: Sequence[dict[str, Any]], mask: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        mask = np.ones(self.num_envs, bool) if mask is None else mask
        values = {key: np.array([info[key] for info in infos]) for key in infos[0]}
        return {**values, **{f"_{key}": mask.copy() for key in values}}
