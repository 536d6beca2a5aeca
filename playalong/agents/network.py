"""The default agent's small network."""

import math

import gymnasium as gym
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

_WIDTH = 256
_POSITION_BINS = 40
_STRETCH = 6  # checkpoints that share an embedding


class RouteExtractor(BaseFeaturesExtractor):
    """One dense layer over everything in a `View`. At this size, convolutions only cost time."""

    bins: torch.Tensor
    gains: torch.Tensor

    def __init__(self, observation_space: gym.spaces.Dict) -> None:
        super().__init__(observation_space, _WIDTH)
        shapes = {key: space.shape or () for key, space in observation_space.items()}
        checkpoints = int(observation_space["checkpoint"].high[0]) + 1  # type: ignore[attr-defined]
        self.picture = nn.Linear(math.prod(shapes["picture"]), _WIDTH)
        self.hints = nn.Linear(shapes["hints"][0] + 2 * _POSITION_BINS, _WIDTH)
        self.checkpoint = nn.Embedding(checkpoints, _WIDTH)
        self.stretch = nn.Embedding(checkpoints // _STRETCH + 1, _WIDTH)
        nn.init.normal_(self.checkpoint.weight, std=0.1)
        nn.init.normal_(self.stretch.weight, std=0.1)
        self.norm = nn.LayerNorm(_WIDTH)
        self.register_buffer("bins", torch.linspace(0, 1, _POSITION_BINS))
        # Walls would drown out a small enemy, so the scene counts for less than what changes.
        self.register_buffer("gains", torch.tensor([0.25, 1.0, 1.0])[:, None, None])

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        picture = (observations["picture"] - 128 / 255).mul_(self.gains)
        distances = (observations["position"][:, :, None] - self.bins).abs() * _POSITION_BINS
        position = (1 - distances / 2).clamp(min=0).flatten(1)
        index = observations["checkpoint"][:, 0].long()
        summed = (
            self.picture(picture.flatten(1))
            + self.hints(torch.cat([observations["hints"], position], dim=1))
            + 3 * (self.checkpoint(index) + self.stretch(index // _STRETCH))
        )
        return torch.relu(self.norm(summed))
