"""The distance to the goal, as XIRL pays it (Zakka et al. 2021, arXiv 2106.03911)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playalong.core.settings import Settings
from playalong.rewards.published import StateReward
from playalong.routes.progress import Progress
from playalong.routes.route import Route


@dataclass(frozen=True)
class GoalSettings(Settings):
    least_distance: float = 0.1
    """A video may end where it began. The unit is at least this fraction of its frames' mean."""
    scale: float = 0.3
    """Multiplies the reward, so that the whole way is worth about as much as ten checkpoints."""
    absorbing_steps: float | None = None
    """For how many more steps an episode's last state pays. By default, the agent's horizon."""


class GoalReward(StateReward):
    """Minus the squared distance to the videos' mean last frame, over that of their first."""

    settings: GoalSettings = GoalSettings()
    compares_directions = False

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route, **settings)
        videos = self.videos()
        self._goal = np.mean([video[-1] for video in videos], axis=0)
        first = self._distances(np.array([video[0] for video in videos])).mean()
        usual = self._distances(np.vstack(videos)).mean()
        self._unit = float(max(first, self.settings.least_distance * usual)) or 1.0

    def value(self, episodes: Sequence[Progress]) -> np.ndarray:
        return -self._distances(self.embeddings(episodes)) / self._unit

    def _distances(self, embeddings: np.ndarray) -> np.ndarray:
        return np.square(embeddings - self._goal).sum(axis=1)
