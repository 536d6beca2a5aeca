"""The predicted time between frames, from TimeRewarder (Liu et al. 2025, arXiv 2509.26627)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from playalong.core.settings import Settings
from playalong.featurizers.training.devices import seeded
from playalong.rewards.published import PublishedReward, perceptron
from playalong.routes.progress import Progress
from playalong.routes.route import Route


@dataclass(frozen=True)
class ProgressSettings(Settings):
    bins: int = 20
    """Bins of the two-hot target, from -1 to 1, as in the paper."""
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


class ProgressReward(PublishedReward):
    """How much of the video a step seems to have got through, which is negative going back.

    The featurizer stays frozen. A step's prediction is averaged with minus that of its reverse,
    so that standing still pays nothing.
    """

    network: nn.Module
    settings: ProgressSettings = ProgressSettings()

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route, **settings)
        self._bins = torch.linspace(-1, 1, self.settings.bins)
        tuned, videos = self.settings, [torch.from_numpy(video) for video in self.videos()]
        with seeded(torch.device("cpu"), 0), torch.enable_grad():
            frames = torch.cat(videos)
            basis = torch.svd_lowrank(frames, min(tuned.directions, *frames.shape))[2]
            self.network = perceptron(2 * basis.shape[1], tuned.hidden, tuned.bins)
            self.network.register_buffer("basis", basis)
            self._fit([video @ basis for video in videos], np.random.default_rng(0))

    def _fit(self, videos: list[torch.Tensor], rng: np.random.Generator) -> None:
        tuned, width = self.settings, self._bins[1] - self._bins[0]
        optimizer = torch.optim.Adam(self.network.parameters(), tuned.learning_rate, fused=True)
        for step in range(tuned.steps):
            video = videos[step % len(videos)]
            last = max(len(video) - 1, 1)
            gaps = np.ceil(rng.exponential(tuned.usual_gap * last, tuned.pairs))
            gaps = gaps.clip(max=len(video) - 1).astype(int)
            earlier = rng.integers(len(video) - gaps)
            first, second = rng.permuted([earlier, earlier + gaps], axis=0)
            shares = torch.from_numpy((second - first) / last).float()
            two_hot = (1 - (shares[:, None] - self._bins).abs() / width).clamp(min=0)
            logits = self.network(torch.hstack([video[first], video[second]]))
            optimizer.zero_grad()
            functional.cross_entropy(logits, two_hot).backward()
            optimizer.step()

    @torch.no_grad()
    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        basis = self.network.get_buffer("basis")
        before, after = (torch.from_numpy(each) @ basis for each in self.transitions(episodes))
        pairs = torch.vstack([torch.hstack([before, after]), torch.hstack([after, before])])
        forwards, backwards = (self.network(pairs).softmax(1) @ self._bins).chunk(2)
        return (self.settings.scale * len(self.route) * (forwards - backwards) / 2).tolist()
