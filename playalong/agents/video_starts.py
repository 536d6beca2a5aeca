"""Training on states: nothing is rendered, and many episodes start at one of the video's states.

That is DeepMimic's reference state initialisation (Peng et al., 2018). It lets an agent practise
the end of a task, or a gait at full speed, before it can get there by itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from playalong.agents.cues import Cues
from playalong.agents.episodes import Episode
from playalong.agents.interface import Interface
from playalong.agents.observations import StateObserver
from playalong.agents.settings import AgentSettings
from playalong.agents.tracking_env import TrackingEnv
from playalong.agents.tuning import AgentTuning
from playalong.envs.endings import GAME_OVER, PAUSED, TIME_LIMIT
from playalong.games.adapter import Game, TimeStep
from playalong.games.states import flat_state
from playalong.rewards.base import Reward
from playalong.routes.layouts import Layouts, Resets
from playalong.routes.progress import Progress


class VideoStarts(TrackingEnv):
    """The reward learns after each rollout."""

    def __init__(
        self,
        games: Sequence[Game],
        reward: Reward,
        interface: Interface,
        settings: AgentSettings,
        tuning: AgentTuning,
        rng: np.random.Generator,
    ) -> None:
        self.reward, route = reward.held(), reward.route
        self._interface, self._settings, self._rng = interface, settings, rng
        self._tuning = tuning.video_starts
        cues = Cues.for_reward(reward, tuning.observation)
        self._observer = StateObserver(route, interface.state, tuning.observation, cues)
        choices = interface.space(games[0].actions)
        super().__init__(games, self._observer.space, choices, settings.game_reward_weight)

        reader, videos = route.reader, route.state_videos(settable=True)
        assert reader is not None
        # An episode that began in the middle of the video would be rewarded as if at its start.
        may_skip = not (settings.true_start_only or reward.needs_time)
        self.uses_snapshots = games[0].can_set_state and may_skip
        self._videos = [video[:, reader.observation_size :] for video in videos]
        observed = [video[:, : reader.observation_size] for video in videos]
        self._layout_seeds: list[list[int]] = []
        if self.uses_snapshots and Layouts(reader, observed).vary:
            # A video's states fit only an episode whose objects lie where the video's do.
            resets = Resets(games[0], range(self._tuning.seeds))
            self._layout_seeds = [resets.nearest(v[0], reader.position_weights) for v in observed]
        needed = getattr(reward, "steps_needed", route.course.frame_numbers[-1])
        steps = max(self._tuning.least_steps, self._tuning.spare_time * needed // interface.hold)
        self._longest = {True: steps, False: min(steps, self._tuning.steps)}
        for game in games:
            self._open.enter_context(game.undrawn())
        self._states = [np.empty(0)] * len(games)
        self._steps = 0

    def step_wait(self) -> Any:
        stepped = super().step_wait()
        self._steps += 1
        if self._steps % self._settings.chosen.steps_per_update == 0:
            self.reward.learn()
        return stepped

    def _play(self, choices: np.ndarray) -> tuple[list[TimeStep], Sequence[float]]:
        interface, actions = self._interface, self._games[0].actions
        time_steps = [
            game.hold(interface.action(choice, actions), interface.hold, draw=False)
            for game, choice in zip(self._games, choices, strict=True)
        ]
        states = np.array([flat_state(time_step.observation) for time_step in time_steps])
        self._states, lives = list(states), [time_step.lives for time_step in time_steps]
        return time_steps, self.reward.step(self._everyone, states, lives)

    def _progress(self, index: int) -> Progress:
        return self.reward.progress(index)

    def _ending(self, index: int, time_step: TimeStep) -> tuple[str, float]:
        episode = self._episodes[index]
        if time_step.over:
            ending = GAME_OVER if time_step.terminated else TIME_LIMIT
        elif episode.steps >= self._longest[episode.from_start]:
            ending = PAUSED
        else:
            return "", 0
        paid = self.reward.end(progress := self._progress(index), not time_step.terminated)
        episode.revisions = progress.revisions
        return ending, paid

    def _begin(self, index: int) -> None:
        game, rng = self._games[index], self._rng
        # By games, and not by episodes, since those from the true start last longer.
        from_start = (
            not self.uses_snapshots or index < self._tuning.true_start_share * self.num_envs
        )
        video, seed = rng.integers(len(self._videos) or 1), int(rng.integers(2**31))
        if self._layout_seeds and not from_start:
            seed = int(rng.choice(self._layout_seeds[video][: self._tuning.seeds_a_video]))
        time_step = game.reset(seed, draw=False)
        self.reward.begin([index], [state := flat_state(time_step.observation)], [time_step.lives])
        if not from_start:
            game.set_state_vector(rng.choice(self._videos[video]))
            if (time_step := game.step(game.actions[0], draw=False)).over:  # to see the state
                time_step, from_start = game.reset(seed, draw=False), True
            state = flat_state(time_step.observation)
        self._episodes[index], self._states[index] = Episode(from_start=from_start), state.copy()

    def _observe(self, indices: Sequence[int]) -> dict[str, np.ndarray]:
        states = np.array([self._states[index] for index in indices])
        return self._observer.of_states(states, [self._progress(index) for index in indices])
