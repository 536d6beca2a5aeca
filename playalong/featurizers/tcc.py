"""Temporal cycle-consistency learning (Dwibedi et al. 2019, arXiv 1904.07846)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from playalong.featurizers.base import Task
from playalong.featurizers.heat_mapped import HeatMapFeaturizer, HeatMapTuning
from playalong.featurizers.training.footage import Span, split
from playalong.featurizers.training.validation import Scalars, VideoTask

_SHORTEST_VIDEO = 8


@dataclass(frozen=True)
class TCCTuning(HeatMapTuning):
    frames: int = 48
    """Drawn from each of a batch's two videos."""
    temperature: float = 0.1
    """Temperature of the soft nearest neighbour, as in the paper."""
    variance_weight: float = 1e-3
    """The paper's, on the logarithm of the spread of where a cycle ends."""
    least_variance: float = 1e-4
    """In shares of a video, squared. The loss divides by it."""


def cycle_back(home: torch.Tensor, away: torch.Tensor, temperature: float) -> torch.Tensor:
    """For each frame of `home`, the chance that its soft neighbour in `away` leads back to each."""

    def nearness(queries: torch.Tensor, keys: torch.Tensor) -> torch.Tensor:
        # A softmax of minus the squared distances, to which a query's own length adds nothing.
        return ((2 * queries @ keys.T - keys.square().sum(1)) / temperature).softmax(1)

    return nearness(nearness(home, away) @ away, home)


class TCCFeaturizer(HeatMapFeaturizer):
    """Cycle-back regression: a frame's soft neighbour in another video must lead back to its time.

    The videos should show the same task. A lone one is cycled with itself, in other colours.
    """

    method = "tcc"
    tuning: TCCTuning = TCCTuning()

    def _task(self, videos: list[Any], env: gym.Env | None, rng: np.random.Generator) -> Task:
        spans, _ = split(videos, _SHORTEST_VIDEO, self.method, self.tuning.validation.share)
        return VideoTask(self, videos, _SHORTEST_VIDEO, partial(self._loss, spans=spans))

    def _loss(self, span: Span, rng: np.random.Generator, spans: list[Span]) -> Scalars:
        others = [other for other in spans if other.video is not span.video] or spans
        sides = []
        for side in (span, others[rng.integers(len(others))]):
            times = rng.choice(len(side), min(self.tuning.frames, len(side)), replace=False)
            embeddings = self._embed_for_training(side, times, rng)
            sides.append((embeddings, embeddings.new_tensor(times / len(side))))
        (first, first_times), (second, second_times) = sides
        both = self._cycle(first, first_times, second) + self._cycle(second, second_times, first)
        return {"loss": both / 2}

    def _cycle(self, home: torch.Tensor, times: torch.Tensor, away: torch.Tensor) -> torch.Tensor:
        tuned = self.tuning
        ends = cycle_back(home, away, tuned.temperature)
        mean = ends @ times
        variance = (ends * (times - mean[:, None]).square()).sum(1) + tuned.least_variance
        return ((times - mean).square() / variance + tuned.variance_weight * variance.log()).mean()
