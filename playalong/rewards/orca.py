"""Ordered coverage alignment (Huey et al. 2025, arXiv 2502.05397)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playalong.core.settings import Settings
from playalong.rewards.published import StateReward
from playalong.routes.progress import Progress


@dataclass(frozen=True)
class OrcaSettings(Settings):
    sharpness: float = 1.0
    """A frame is occupied with probability `exp(-sharpness * cosine distance)`, as in the paper."""
    per_frame: bool = True
    """Pay the Nth root, for N frames, from 0 at the start to 1. The paper pays the product itself,
    which over dozens of frames is too small to learn from."""
    scale: float = 1.0
    absorbing_steps: float | None = None
    """For how many more steps an episode's last state pays. By default, the agent's horizon."""


def cover(covered: np.ndarray, occupied: np.ndarray) -> np.ndarray:
    """One step of `C[t, j] = max(C[t-1, j], C[t, j-1] * P[t, j])`, in logarithms, for all j."""
    along = occupied.cumsum(axis=-1)
    return along + np.maximum.accumulate(np.maximum(covered - along, 0), axis=-1)


class OrcaReward(StateReward):
    """The probability of having covered the video's frames in order, and of being at its last.

    The frames are the route's checkpoints.
    """

    needs_time = True
    settings: OrcaSettings = OrcaSettings()

    def value(self, episodes: Sequence[Progress]) -> np.ndarray:
        start = self._occupied(self.route.course.origin[None])[0]
        occupied = self._occupied(self.embeddings(episodes))
        before = np.array([p.memory.get("covered", start.cumsum()) for p in episodes])
        covered = cover(before, occupied)
        for progress, row in zip(episodes, covered, strict=True):
            progress.memory["covered"] = row
        frames = len(start)
        logarithms = occupied[:, -1] + (covered[:, -2] if frames > 1 else 0)
        if not self.settings.per_frame:
            return np.exp(logarithms)
        floor = np.exp(start.sum() / frames)
        return (np.exp(logarithms / frames) - floor) / max(1 - floor, 1e-6)

    def _occupied(self, embeddings: np.ndarray) -> np.ndarray:
        similarities = (embeddings @ self.route.course.embeddings.T).astype(np.float64)
        return self.settings.sharpness * (similarities - 1)
