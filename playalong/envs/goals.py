"""A route's checkpoints as goals, for hindsight replay and for two-level agents."""

from typing import Any

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError
from playalong.envs.batches import reward_input
from playalong.featurizers.loading import FeaturizerSource
from playalong.games.adapter import Game
from playalong.games.lineage import lineage_of, require_related
from playalong.routes.detections import Detector
from playalong.routes.progress import Progress
from playalong.routes.route import RouteSource, as_route


class GoalWrapper(gym.Wrapper):
    """Observations are a `GoalEnv`'s: `observation`, `achieved_goal` and `desired_goal`.

    Goals are embeddings. The desired one moves to the next checkpoint on the step after it is
    reached, unless `set_goal` has chosen one. Rooms and lasting changes play no part.
    """

    def __init__(
        self, env: gym.Env, route: RouteSource, featurizer: FeaturizerSource | None = None
    ) -> None:
        self._game = Game(env)
        super().__init__(env)
        self.route = as_route(route, featurizer)
        require_related(f"the route of {self.route.name}", self.route.lineage, lineage_of(env))
        self.goals, self._detector = self.route.course.embeddings.clip(-1, 1), Detector(self.route)
        goal = gym.spaces.Box(-1, 1, self.goals.shape[1:], np.float32)
        self.observation_space = gym.spaces.Dict(
            observation=env.observation_space, achieved_goal=goal, desired_goal=goal
        )
        self._progress = Progress()
        self._chosen: int | None = None
        self._input = reward_input(self.route, self._game)

    def set_goal(self, checkpoint: int | None) -> np.ndarray:
        """Seek this checkpoint from now on, or with None the route's next. Returns the goal."""
        if checkpoint is not None and checkpoint not in range(len(self.goals)):
            raise InputError(f"a goal is from 0 to {len(self.goals) - 1}, not {checkpoint!r}")
        self._chosen = checkpoint
        return self._desired()

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """0 at the goal and -1 elsewhere, for one pair or a batch."""
        similarity = np.sum(np.multiply(achieved_goal, desired_goal), axis=-1)
        return (similarity > self.route.rule.threshold).astype(np.float32) - 1

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._progress = Progress()
        return self._observe(observation), {**info, "checkpoint": 0}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, score, terminated, truncated, info = self.env.step(action)
        seen, progress = self._observe(observation), self._progress
        reward = float(self.compute_reward(seen["achieved_goal"], seen["desired_goal"]))
        if reward == 0:
            sought = progress.cursor if self._chosen is None else self._chosen
            progress.move_to(min(sought + 1, len(self.goals)))
        is_success = reward == 0 if self._chosen is not None else progress.cursor == len(self.goals)
        ours = {
            "game_reward": float(score),
            "checkpoint": progress.cursor,
            "is_success": is_success,
        }
        return seen, reward, terminated, truncated, {**info, **ours}

    def _desired(self) -> np.ndarray:
        next_one = min(self._progress.cursor, len(self.goals) - 1)
        return self.goals[next_one if self._chosen is None else self._chosen].copy()

    def _observe(self, observation: Any) -> dict[str, Any]:
        self._detector.read([self._progress], [self._input(observation)])
        self._detector.follow_avatar(self._progress)
        achieved = self._progress.seen.embedding.clip(-1, 1)
        return {
            "observation": observation,
            "achieved_goal": achieved,
            "desired_goal": self._desired(),
        }
