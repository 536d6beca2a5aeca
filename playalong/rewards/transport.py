"""Optimal transport to the video (Haldar et al. 2022, arXiv 2206.15469), kept in order by the
band of TemporalOT (Fu et al. 2024, arXiv 2410.21795)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playalong.core.settings import Settings
from playalong.rewards.published import PublishedReward
from playalong.routes.progress import Progress
from playalong.routes.route import Route


@dataclass(frozen=True)
class TransportSettings(Settings):
    band: float = 0.25
    """How far apart a step and its frame may be, as shares of the episode and of the video."""
    points: int = 128
    """Both are resampled to so many, which bounds an episode's memory and the solver's time."""
    scale: float = 1.0
    """The cost saved is multiplied by this times the number of checkpoints."""


def transport_cost(costs: np.ndarray, band: float) -> float:
    """With equal weights on a square matrix, the best plan is an assignment."""
    from scipy.optimize import linear_sum_assignment

    times = np.linspace(0, 1, len(costs))
    allowed = np.where(np.abs(times[:, None] - times) <= band, costs, np.inf)
    return float(allowed[linear_sum_assignment(allowed)].mean())


class TransportReward(PublishedReward):
    """Minus the cost of moving the episode's steps onto the route's checkpoints.

    Every step's share is paid when the episode ends. Standing at the start is made to pay 0.
    """

    needs_hints = True
    settings: TransportSettings = TransportSettings()

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route, **settings)
        course = route.course
        self._frames = self._resampled(np.vstack([course.origin, course.embeddings]))
        self._idle_cost = float(np.mean(1 - self._frames @ course.origin))

    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        costs = 1 - self.embeddings(episodes) @ self._frames.T
        for progress, row in zip(episodes, costs, strict=True):
            steps, every, rows = progress.memory.get("costs", (0, 1, b""))
            if steps % every == 0:
                rows += row.tobytes()  # which a snapshot need not copy
            if len(rows) == 2 * self.settings.points * row.nbytes:
                every, rows = 2 * every, self._matrix(rows)[::2].tobytes()
            progress.memory["costs"] = steps + 1, every, rows
        return [0.0] * len(episodes)

    def pay_at_end(self, progress: Progress) -> float:
        if "costs" not in progress.memory:
            return 0.0
        costs = self._resampled(self._matrix(progress.memory["costs"][2]))
        saved = self._idle_cost - transport_cost(costs, self.settings.band)
        return self.settings.scale * len(self.route) * saved

    def _matrix(self, rows: bytes) -> np.ndarray:
        return np.frombuffer(rows, np.float32).reshape(-1, self.settings.points)

    def _resampled(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.arange(self.settings.points) * len(rows) // self.settings.points]
