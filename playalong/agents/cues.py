"""What any observer keeps of an episode's past, and what it shows the policy of that."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from playalong.agents.tuning import ObservationSettings
from playalong.rewards.base import Reward
from playalong.routes.progress import Progress


class Memory(NamedTuple):
    """One step as the agent sees it, with the little that it remembers."""

    grey: np.ndarray
    history: np.ndarray
    position: tuple[float, float]
    velocity: tuple[float, float]
    action: Any
    vector: np.ndarray | None = None  # the frame's embedding, or the game's state


class Cues(NamedTuple):
    """What the policy is shown of its episode's past, because the reward depends on that."""

    hints: bool = True
    """Its place on the route. Without them, all that comes from the checkpoints is zero."""
    video_steps: float = 0
    """If not 0, it is shown the time step, in units of this many."""

    @classmethod
    def for_reward(cls, reward: Reward, settings: ObservationSettings) -> "Cues":
        if reward.needs_time and settings.shows_time:
            route = reward.route
            return cls(reward.needs_hints, max(1, route.course.frame_numbers[-1] / route.hold))
        return cls(reward.needs_hints or reward.needs_time)

    def times(self, episodes: Sequence[Progress]) -> list[np.ndarray]:
        """A column of time steps, or no column."""
        if not self.video_steps:
            return []
        return [np.array([[progress.steps] for progress in episodes]) / self.video_steps]
