"""Random network distillation (Burda et al. 2018, arXiv 1810.12894). It uses no video."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from playalong.core.settings import Settings
from playalong.featurizers.training.devices import seeded
from playalong.rewards.published import PublishedReward, perceptron
from playalong.routes.progress import Progress
from playalong.routes.route import Route


@dataclass(frozen=True)
class CuriositySettings(Settings):
    side: int = 32
    """Side of the grey frame that the networks take, as in the agent's own views."""
    hidden: int = 128
    features: int = 32
    clip: float = 5
    """Standard deviations of a pixel, as in the paper."""
    least_deviation: float = 4
    """Grey levels, for a pixel that has not yet changed. A state's embedding counts as one too."""
    learning_rate: float = 1e-3
    updates: int = 2
    """After each rollout. With `frames`, that is the paper's quarter of the experience."""
    frames: int = 128
    remembered: int = 1024
    """The latest frames: about one rollout."""
    momentum: float = 0.05
    """How far the running mean and deviation move towards each rollout's."""
    scale: float = 0.1
    """What a frame of the usual novelty pays."""
    absorbing_steps: float | None = None
    """Steps of usual novelty that an episode's end pays: by default, the agent's horizon. The
    paper's return runs on across episodes, so that ending one forfeits nothing."""


class _Distillation(nn.Module):
    mean: torch.Tensor
    deviation: torch.Tensor
    usual_error: torch.Tensor
    rollouts: torch.Tensor

    def __init__(self, pixels: int, tuned: CuriositySettings) -> None:
        super().__init__()
        self._clip = tuned.clip
        self.target = perceptron(pixels, tuned.hidden, tuned.features).requires_grad_(False)
        self.predictor = perceptron(pixels, tuned.hidden, tuned.features)
        self.register_buffer("mean", torch.zeros(pixels))
        self.register_buffer("deviation", torch.full([pixels], 255.0))
        self.register_buffer("usual_error", torch.tensor(1.0))
        self.register_buffer("rollouts", torch.tensor(0))

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        whitened = ((frames - self.mean) / self.deviation).clamp(-self._clip, self._clip)
        return (self.predictor(whitened) - self.target(whitened)).square().mean(1)


class CuriosityReward(PublishedReward):
    """The error in predicting a fixed random network's output, which is large for a new frame."""

    network: _Distillation
    settings: CuriositySettings = CuriositySettings()

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route, **settings)
        tuned, self._rng = self.settings, np.random.default_rng(0)
        self._seen: deque[np.ndarray] = deque(maxlen=tuned.remembered)
        with seeded(torch.device("cpu"), 0):
            size = tuned.side**2 if route.reader is None else route.featurizer.feature_vector_size
            self.network = _Distillation(size, tuned)
        self._optimizer = torch.optim.Adam(self.network.predictor.parameters(), tuned.learning_rate)

    @torch.no_grad()
    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        frames = np.array(list(map(self._levels, episodes)), np.float32).reshape(len(episodes), -1)
        self._seen.extend(frames)
        errors = self.network(torch.from_numpy(frames)) / self.network.usual_error
        return (self.settings.scale * errors).tolist()

    def _levels(self, progress: Progress) -> np.ndarray:
        if self.route.reader is not None:  # nothing is drawn
            return 255 * progress.features * len(progress.features) ** 0.5
        size = (self.settings.side,) * 2
        return cv2.resize(progress.seen.grey, size, interpolation=cv2.INTER_AREA)

    def pay_at_end(self, progress: Progress) -> float:
        return 0.0 if progress.truncated else self.absorbing_steps * self.settings.scale

    def learn(self) -> None:
        if len(self._seen) < 2:
            return
        tuned, network, frames = self.settings, self.network, torch.from_numpy(np.array(self._seen))
        network.rollouts += 1
        share = max(tuned.momentum, 1 / int(network.rollouts))
        network.mean.lerp_(frames.mean(0), share)
        network.deviation.lerp_(frames.std(0).clamp(min=tuned.least_deviation), share)
        for _ in range(tuned.updates):
            error = network(frames[self._rng.integers(len(frames), size=tuned.frames)]).mean()
            self._optimizer.zero_grad()
            error.backward()
            self._optimizer.step()
            network.usual_error.lerp_(error.detach().clamp(min=1e-8), share)
