"""The default agent's small network."""

import math

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

_WIDTH = 256
_POSITION_BINS = 40
_STRETCH = 6  # checkpoints that share an embedding


class RouteExtractor(BaseFeaturesExtractor):
    """One dense layer over everything in a `View`. At this size, convolutions only cost time."""

    bins: torch.Tensor
    usual_picture: torch.Tensor

    def __init__(self, observation_space: gym.spaces.Dict, usual_picture: np.ndarray) -> None:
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
        self.register_buffer("usual_picture", torch.from_numpy(usual_picture).float() / 255)

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        now, afterimage = observations["picture"].unbind(dim=1)
        # Walls would drown out a small enemy, so movement is weighted up.
        picture = torch.stack([0.3 * (now - self.usual_picture), 2 * (now - afterimage)], dim=1)
        distances = (observations["position"][:, :, None] - self.bins).abs() * _POSITION_BINS
        position = (1 - distances / 2).clamp(min=0).flatten(1)
        index = observations["checkpoint"][:, 0].long()
        summed = (
            self.picture(picture.flatten(1))
            + self.hints(torch.cat([observations["hints"], position], dim=1))
            + 3 * (self.checkpoint(index) + self.stretch(index // _STRETCH))
        )
        return torch.relu(self.norm(summed))
