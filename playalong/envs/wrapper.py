"""The imitation reward for one Gymnasium env."""

import os
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from playalong.envs.batches import reward_input
from playalong.envs.episode_tracker import REAL_END, EpisodeTracker, game_reward_in
from playalong.games.adapter import Game, lives_in
from playalong.games.lineage import lineage_of
from playalong.routes.route import RouteSource


def _recorded(route: Any) -> Any:
    if isinstance(route, list | tuple):
        return [_recorded(each) for each in route]
    return os.fspath(route) if isinstance(route, os.PathLike) else route


class ImitationWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Replaces an env's reward with the imitation reward of a route.

    Frames come from the observations if they are pictures, and otherwise from `render()`. A route
    of states takes the observations themselves, and renders nothing. Each step's `info` gains
    `imitation_reward`, `game_reward` and `checkpoint`.

    Args:
        env: Any Gymnasium env.
        route: A `Route`, its folder, or a list of those to merge. A path keeps `env.spec` JSON.
        options: `reward`, `featurizer`, `game_reward_weight`, `observe_progress`,
            `end_on_life_loss`, `end_at_route_end` and `patience`.

    Raises InputError if the route was made for an unrelated env.
    """

    def __init__(self, env: gym.Env, route: RouteSource, **options: Any) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, route=_recorded(route), _disable_deepcopy=True, **options
        )
        self._game = Game(env)
        gym.Wrapper.__init__(self, env)
        self._tracker = EpisodeTracker(route, 1, lineage_of(env), **options)
        self.route, self.reward = self._tracker.route, self._tracker.reward
        self._input = reward_input(self.route, self._game)
        self.observation_space = self._tracker.space(env.observation_space)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        real_end = self._game.member(REAL_END)
        observation, info = self.env.reset(seed=seed, options=options)
        self._tracker.begin([0], [self._input(observation)], [lives_in(info)], [real_end])
        return self._tracker.observe(observation, 0), {**info, **self._tracker.idle_info(0)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        seen = [self._input(observation)], [lives_in(info)], [game_reward_in(info, reward)]
        (outcome,) = self._tracker.step([0], *seen, [bool(terminated)], [bool(truncated)])
        return self._tracker.observe(observation, 0), *outcome[:3], {**info, **outcome.info}

    # Properties, so that they are absent, as Gymnasium expects, if the game has no snapshots.
    @property
    def clone_state(self) -> Callable[[], Any]:
        """A snapshot of the game, the wrappers beneath this one, and the reward."""
        self._require_snapshots()
        return lambda: (self._game.snapshot(), self._tracker.clone_state(0))

    @property
    def restore_state(self) -> Callable[[Any], None]:
        self._require_snapshots()
        return self._restore

    def _require_snapshots(self) -> None:
        if not self._game.has_snapshots:
            raise AttributeError(f"{self._game.name} has no clone_state and restore_state")

    def _restore(self, state: Any) -> None:
        self._game.restore(state[0])
        self._tracker.restore_state(0, state[1])
