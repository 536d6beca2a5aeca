"""Generative adversarial imitation from observation (Torabi et al. 2018, arXiv 1807.06158)."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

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
class GaifoSettings(Settings):
    hidden: int = 64
    learning_rate: float = 1e-3
    updates: int = 8
    """After each rollout. With fewer, the discriminator lags and the agent stays put."""
    pairs: int = 128
    """Number of the agent's transitions in a batch. There are as many of the video's."""
    remembered: int = 4096
    """The agent's latest transitions: a few rollouts."""
    most_frames: int = 4000
    """The most transitions kept from a video, since each worker is sent them."""
    scale: float = 0.4
    """It pays at every step."""
    absorbing_steps: float | None = None
    """For how many more steps an episode's last state pays. By default, the agent's horizon."""


def _absorbed(last_states: np.ndarray) -> np.ndarray:
    return np.hstack([last_states, np.zeros_like(last_states)])


class GaifoReward(PublishedReward):
    """`-log(1 - D)`, where D is a discriminator's belief that a transition is the video's.

    That is always positive, so ending an episode would forfeit reward, even by winning. As in
    Kostrikov et al. (2019), an ended episode moves to an absorbing state, as each video does, and
    D learns to judge that too. It is the zero vector, which no frame gives, so D can tell an ending
    from standing still.
    """

    network: nn.Module
    settings: GaifoSettings = GaifoSettings()

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route, **settings)
        tuned, self._rng = self.settings, np.random.default_rng(0)
        videos = self.videos()
        self._by_gap = {gap: self._pairs(videos, gap) for gap in {1, route.hold}}
        self._shown = self._by_gap[1]
        self._played: deque[np.ndarray] = deque(maxlen=tuned.remembered)
        with seeded(torch.device("cpu"), 0):
            self.network = perceptron(self._shown.shape[1], tuned.hidden, 1)
        self._optimizer = torch.optim.Adam(self.network.parameters(), tuned.learning_rate)

    def _pairs(self, videos: list[np.ndarray], gap: int) -> np.ndarray:
        later = [video[np.minimum(np.arange(len(video)) + gap, len(video) - 1)] for video in videos]
        pairs = self._rng.permutation(np.hstack([np.vstack(videos), np.vstack(later)]))
        endings = _absorbed(np.array([video[-1] for video in videos]))
        return np.vstack([pairs[: self.settings.most_frames], endings])

    def held(self) -> Self:
        twin = super().held()
        twin._shown = self._by_gap[self.route.hold]
        return twin

    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        return self._judged(np.hstack(self.transitions(episodes)))

    def pay_at_end(self, progress: Progress) -> float:
        if progress.truncated:
            return 0.0
        (ending,) = self._judged(_absorbed(self.embeddings([progress])))
        return self.absorbing_steps * ending

    @torch.no_grad()
    def _judged(self, pairs: np.ndarray) -> list[float]:
        self._played.extend(pairs)
        logits = self.network(torch.from_numpy(pairs))[:, 0]
        return (self.settings.scale * functional.softplus(logits)).tolist()

    def learn(self) -> None:
        count = self.settings.pairs
        for _ in range(self.settings.updates if self._played and len(self._shown) else 0):
            played = [self._played[at] for at in self._rng.integers(len(self._played), size=count)]
            batch = torch.from_numpy(np.vstack([self._rng.choice(self._shown, count), played]))
            is_shown = (torch.arange(2 * count) < count).float()
            logits = self.network(batch)[:, 0]
            self._optimizer.zero_grad()
            functional.binary_cross_entropy_with_logits(logits, is_shown).backward()
            self._optimizer.step()
