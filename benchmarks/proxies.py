"""A small network from the simulator's state to a rival's embedding of its picture.

MuJoCo draws too slowly on a CPU to train on pixels. So the rival embeds a few thousand drawings,
and a proxy learns to give those embeddings from the states alone. It stands in for the renderer
and the encoder, which is why it may learn from a noisy expert's states. Videos are really embedded.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from playalong.core.frames import FrameFormat
from playalong.featurizers.fixed import FixedFeaturizer

_WIDTH, _STEPS, _BATCH, _DIRECTIONS = 256, 3000, 256, 192


class Proxy(FixedFeaturizer):
    """It takes a reader's place in a route. That route's `frames` are already embeddings."""

    camera = None
    wants_centring = False

    def __init__(self, embed: Callable[[np.ndarray], np.ndarray], state: np.ndarray, hold: int):
        super().__init__()
        self.embed_states, self.observation_size, self._hold = embed, len(state), hold
        self.network, self.feature_vector_size = nn.Identity(), embed(state[None]).shape[1]
        self.frame_format = FrameFormat(1, 1)

    @property
    def reader(self) -> Any:
        return self

    @property
    def hold(self) -> int:
        return self._hold

    def featurize(self, frames: Any) -> np.ndarray:
        return frames

    def settings(self) -> dict[str, Any]:
        return {}

    def _embed(self, stacks: np.ndarray) -> torch.Tensor:
        raise TypeError("a proxy takes states")


class Regression(nn.Module):
    """Only the directions that the videos span are learned, since no reward sees any other."""

    def __init__(self, states: np.ndarray, embeddings: np.ndarray, videos: np.ndarray) -> None:
        super().__init__()
        inputs, spanned = torch.tensor(states).float(), torch.tensor(videos)
        self.basis = torch.linalg.svd(spanned, full_matrices=False)[2][:_DIRECTIONS]
        targets = torch.tensor(embeddings) @ self.basis.T
        self.inputs = inputs.mean(0), inputs.std(0).clamp(min=1e-3)
        self.targets = targets.mean(0), targets.var(0).sum().sqrt()
        torch.manual_seed(0)
        sizes = inputs.shape[1], _WIDTH, _WIDTH, _WIDTH
        hidden = [nn.Sequential(nn.Linear(a, b), nn.SiLU()) for a, b in pairwise(sizes)]
        self.layers = nn.Sequential(*hidden, nn.Linear(_WIDTH, len(self.basis)))
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=_STEPS)
        for _ in range(_STEPS):
            rows = torch.randint(len(inputs), [_BATCH])
            optimizer.zero_grad()
            ((self(inputs[rows]) - targets[rows]) / self.targets[1]).square().sum(
                1
            ).mean().backward()
            optimizer.step()
            schedule.step()

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        (mean, spread), (usual, size) = self.inputs, self.targets
        return usual + size * self.layers((states - mean) / spread)

    @torch.no_grad()
    def embed(self, states: np.ndarray) -> np.ndarray:
        return (self(torch.tensor(states).float()) @ self.basis).numpy()

    def unexplained(self, states: np.ndarray, embeddings: np.ndarray) -> float:
        """The squared error on these, as a fraction of the variance of what it was fitted to."""
        errors = (self.embed(states) - embeddings) @ self.basis.numpy().T
        return float(np.square(errors).sum(1).mean() / self.targets[1] ** 2)
