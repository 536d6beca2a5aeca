"""The time still to go along the video's path: the default where the embedding sees motion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from playalong.core.settings import Settings
from playalong.rewards.published import StateReward
from playalong.routes.progress import Progress
from playalong.routes.route import Route


@dataclass(frozen=True)
class PathSettings(Settings):
    """Distances are in the spread of the videos' embeddings."""

    stray: float = 1
    """What a distance from the path costs, where the whole video's time costs 1."""
    unseen: float = 4
    """What it costs to be out of sight. Otherwise it pays to fly off the screen and not crash."""
    spacing: float = 0.05
    """Between the frames kept, so that standing still takes no time."""
    softness: float = 0.25
    """Frames count too if they are further off than the nearest by this fraction of its
    distance."""
    least_spread: float = 0.1
    """In the embedding's own units. A video may begin at its goal, and never leave it."""
    cut: float = 2.5
    """A step this many times the video's 95th percentile is a reset, and ends an episode."""
    scale: float = 0.3
    """What a step at the videos' start costs."""
    absorbing_steps: float = 150
    """More than the agent's horizon, so that ending a game off the path is a loss."""


class PathReward(StateReward):
    """Minus the time that the nearest frames of a video have to go, and the distance to them.

    It needs no order of events, so it pays from any start, and for staying at the end.
    """

    settings: PathSettings = PathSettings()

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route, **settings)
        tuned = self.settings
        episodes = [part for video in self.videos() for part in _episodes(video, route.hold, tuned)]
        self._spread = max(np.vstack(episodes).var(axis=0).sum() ** 0.5, tuned.least_spread)
        paths = [_thinned(episode, tuned.spacing * self._spread) for episode in episodes]
        self._frames = np.vstack(paths)
        self._to_go = np.concatenate([np.linspace(0, 1, len(path))[::-1] for path in paths])

    def value(self, episodes: Sequence[Progress]) -> np.ndarray:
        tuned, distances = (
            self.settings,
            cdist(self.embeddings(episodes), self._frames) / self._spread,
        )
        nearest = distances.min(axis=1, keepdims=True)
        weights = softmax(-distances / (tuned.softness * (nearest + tuned.spacing)), axis=1)
        is_seen = [progress.seen.embedding.any() for progress in episodes]
        return -np.where(is_seen, weights @ self._to_go + tuned.stray * nearest[:, 0], tuned.unseen)


def _episodes(video: np.ndarray, hold: int, tuned: PathSettings) -> list[np.ndarray]:
    """Less each one's first frames, whose speeds are false."""
    steps = np.linalg.norm(np.diff(video, axis=0), axis=1)
    usual = max(np.quantile(steps, 0.95) if len(steps) else 0, tuned.least_spread)
    parts = np.split(video, 1 + np.flatnonzero(steps > tuned.cut * usual))
    return [part[hold:] for part in parts if len(part) > 3 * hold] or [video]


def _thinned(video: np.ndarray, spacing: float) -> np.ndarray:
    kept = [video[-1]]
    for frame in video[::-1]:
        if np.linalg.norm(frame - kept[-1]) > spacing:
            kept.append(frame)
    return np.array(kept[::-1])
