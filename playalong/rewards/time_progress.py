"""The predicted time between frames, from TimeRewarder (Liu et al. 2025, arXiv 2509.26627)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from playalong.core.settings import Settings
from playalong.featurizers.timerewarder import BINS, expected_gaps, two_hot_losses
from playalong.featurizers.training.devices import seeded
from playalong.rewards.published import PublishedReward, perceptron
from playalong.routes.progress import Progress
from playalong.routes.route import Route


@dataclass(frozen=True)
class ProgressSettings(Settings):
    """All but `scale` are for the head that is fitted where the featurizer has none."""

    bins: int = BINS
    usual_gap: float = 0.03
    """The mean gap between two training frames, as a fraction of the video. Gaps are exponential,
    so short ones are the commonest."""
    directions: int = 128
    """The videos' principal ones, which the network reads in place of a long embedding."""
    hidden: int = 128
    steps: int = 400
    """About a second's training."""
    pairs: int = 128
    learning_rate: float = 3e-3
    scale: float = 3.0
    """The return for the whole video is this times the number of checkpoints."""


class _Head(nn.Module):
    """From two frozen embeddings to the logits of the time between them."""

    def __init__(self, videos: list[torch.Tensor], tuned: ProgressSettings) -> None:
        super().__init__()
        frames, rng = torch.cat(videos), np.random.default_rng(0)
        self._mean, spread = frames.mean(0), frames.var(0, correction=0).sum().sqrt()
        basis = torch.svd_lowrank(frames - self._mean, min(tuned.directions, *frames.shape))[2]
        self._basis = basis / spread.clamp(min=1e-8)
        self.layers = perceptron(2 * basis.shape[1], tuned.hidden, tuned.bins)
        optimizer = torch.optim.Adam(self.parameters(), tuned.learning_rate, fused=True)
        for step in range(tuned.steps):
            video = videos[step % len(videos)]
            last = max(len(video) - 1, 1)
            gaps = np.ceil(rng.exponential(tuned.usual_gap * last, tuned.pairs))
            gaps = gaps.clip(max=len(video) - 1).astype(int)
            earlier = rng.integers(len(video) - gaps)
            first, second = rng.permuted([earlier, earlier + gaps], axis=0)
            shares = torch.from_numpy((second - first) / last).float()
            optimizer.zero_grad()
            two_hot_losses(self(video[first], video[second]), shares).mean().backward()
            optimizer.step()

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        pair = [(each - self._mean) @ self._basis for each in (first, second)]
        return self.layers(torch.hstack(pair))


class ProgressReward(PublishedReward):
    """How much of the video a step seems to have got through, which is negative going back.

    The `timerewarder` featurizer predicts that itself. On any other, a small head is fitted. A
    step's prediction is averaged with minus that of its reverse, so standing still pays nothing.
    """

    settings: ProgressSettings = ProgressSettings()
    compares_directions = False

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route, **settings)
        self._logits: Any = getattr(route.featurizer, "gap_logits", None)
        if self._logits is None:
            with seeded(torch.device("cpu"), 0), torch.enable_grad():
                self._logits = _Head(list(map(torch.from_numpy, self.videos())), self.settings)

    @torch.no_grad()
    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        before, after = map(torch.from_numpy, self.transitions(episodes))
        logits = self._logits(torch.vstack([before, after]), torch.vstack([after, before]))
        forwards, backwards = expected_gaps(logits).chunk(2)
        return (self.settings.scale * len(self.route) * (forwards - backwards) / 2).tolist()
