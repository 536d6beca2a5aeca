"""Training on states: nothing is rendered, and many episodes start at one of the video's states.

That is DeepMimic's reference state initialisation (Peng et al., 2018). It lets an agent practise
the end of a task, or a gait at full speed, before it can get there by itself.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from playalong.agents.episodes import Episode
from playalong.agents.interface import Interface
from playalong.agents.models import spaces_alone
from playalong.agents.observations import StateObserver
from playalong.agents.settings import AgentSettings
from playalong.agents.tuning import AgentTuning
from playalong.envs.endings import GAME_OVER, PAUSED, TIME_LIMIT
from playalong.games.adapter import Game
from playalong.games.states import flat_state
from playalong.rewards.base import Reward
from playalong.routes.layouts import Layouts, Resets


class VideoStarts(DummyVecEnv):
    """The games, the reward and the policy's observations as one vector env.

    A finished episode is in `info["finished"]`. The reward learns after each rollout.
    """

    def __init__(
        self,
        games: Sequence[Game],
        reward: Reward,
        interface: Interface,
        settings: AgentSettings,
        tuning: AgentTuning,
        rng: np.random.Generator,
    ) -> None:
        self.reward, route = reward.fresh(), reward.route
        self._games, self._interface, self._settings, self._rng = games, interface, settings, rng
        self._tuning = tuning.video_starts
        self._observer = StateObserver(
            route, interface.state, tuning.observation, reward.needs_hints
        )
        choices = interface.space(games[0].actions)
        super().__init__([partial(spaces_alone, self._observer.space, choices)] * len(games))

        reader, videos = route.reader, route.state_videos(settable=True)
        assert reader is not None
        self.uses_snapshots = games[0].can_set_state and not settings.true_start_only
        self._videos = [video[:, reader.observation_size :] for video in videos]
        observed = [video[:, : reader.observation_size] for video in videos]
        self._layout_seeds: list[list[int]] = []
        if self.uses_snapshots and Layouts(reader, observed).vary:
            # A video's states fit only an episode whose objects lie where the video's do.
            resets = Resets(games[0], range(self._tuning.seeds))
            self._layout_seeds = [resets.nearest(v[0], reader.position_weights) for v in observed]
        needed = getattr(reward, "steps_needed", max(map(len, videos)))
        steps = max(self._tuning.least_steps, self._tuning.spare_time * needed // interface.hold)
        self._longest = {True: steps, False: min(steps, self._tuning.steps)}
        self._open = ExitStack()
        for game in games:
            self._open.enter_context(game)
            self._open.enter_context(game.undrawn())
        self._episodes = [Episode() for _ in games]
        self._steps = 0

    def reset(self) -> Any:
        return self._observe(np.array([self._begin(index) for index in range(self.num_envs)]))

    def step_wait(self) -> Any:
        interface, everyone = self._interface, range(self.num_envs)
        time_steps = [
            game.hold(action, interface.hold, draw=False)
            for game, action in zip(self._games, self._actions_of(self.actions), strict=True)
        ]
        states = np.array([flat_state(time_step.observation) for time_step in time_steps])
        paid = self.reward.step(everyone, states, [time_step.lives for time_step in time_steps])
        rewards, infos = np.array(paid, np.float32), [dict[str, Any]() for _ in everyone]
        for index, (episode, time_step) in enumerate(zip(self._episodes, time_steps, strict=True)):
            progress = self.reward.progress(index)
            episode.add_step(time_step.reward, paid[index], progress, time_step.info)
            rewards[index] += self._settings.game_reward_weight * time_step.reward
            if time_step.over:
                episode.ending = GAME_OVER if time_step.terminated else TIME_LIMIT
            elif episode.steps >= self._longest[episode.from_start]:
                episode.ending = PAUSED
            else:
                continue
            rewards[index] += self.reward.end(progress, not time_step.terminated)
            last = self._observer.of_states(states[[index]], [progress])
            infos[index] = {
                "finished": episode,
                "terminal_observation": {"state": last["state"][0]},
                "TimeLimit.truncated": not time_step.terminated,
            }
            states[index] = self._begin(index)
        self._steps += 1
        if self._steps % (self._settings.steps_per_update or 1) == 0:
            self.reward.learn()
        return self._observe(states), rewards, np.array([bool(info) for info in infos]), infos

    def _actions_of(self, choices: np.ndarray) -> list[Any]:
        return [self._interface.action(choice, self._games[0].actions) for choice in choices]

    def _begin(self, index: int) -> np.ndarray:
        """Start game `index`'s next episode, and return its first state."""
        game, rng = self._games[index], self._rng
        # By games, and not by episodes, since those from the true start last longer.
        from_start = (
            not self.uses_snapshots or index < self._tuning.true_start_share * self.num_envs
        )
        video, seed = rng.integers(len(self._videos)), int(rng.integers(2**31))
        if self._layout_seeds and not from_start:
            seed = int(rng.choice(self._layout_seeds[video][: self._tuning.seeds_a_video]))
        time_step = game.reset(seed, draw=False)
        self.reward.begin([index], [state := flat_state(time_step.observation)], [time_step.lives])
        if not from_start:
            game.set_state_vector(rng.choice(self._videos[video]))
            if (time_step := game.step(game.actions[0], draw=False)).over:  # to see the state
                time_step, from_start = game.reset(seed, draw=False), True
            state = flat_state(time_step.observation)
        self._episodes[index] = Episode(from_start=from_start)
        return state

    def _observe(self, states: np.ndarray) -> dict[str, np.ndarray]:
        progress = [self.reward.progress(index) for index in range(self.num_envs)]
        return self._observer.of_states(states, progress)

    def take_note(self, episode: Episode) -> None:
        """Other workers' episodes do not change where these begin."""

    def close(self) -> None:
        self._open.close()
