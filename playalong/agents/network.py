"""The default agent's small network."""

import math

import gymnasium as gym
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from playalong.agents.tuning import NetworkSettings


class RouteExtractor(BaseFeaturesExtractor):
    """One dense layer over all that an `Observer` shows."""

    bins: torch.Tensor
    gains: torch.Tensor

    def __init__(self, observation_space: gym.spaces.Dict, settings: NetworkSettings) -> None:
        super().__init__(observation_space, width := settings.width)
        self._settings = settings
        shapes = {key: space.shape or () for key, space in observation_space.items()}
        checkpoints = int(observation_space["checkpoint"].high[0]) + 1  # type: ignore[attr-defined]
        self.picture = nn.Linear(math.prod(shapes["picture"]), width)
        self.hints = nn.Linear(shapes["hints"][0] + 2 * settings.position_bins, width)
        self.embedding = nn.Linear(shapes["embedding"][0], width) if "embedding" in shapes else None
        self.checkpoint = nn.Embedding(checkpoints, width)
        self.stretch = nn.Embedding(checkpoints // settings.stretch + 1, width)
        nn.init.normal_(self.checkpoint.weight, std=0.1)
        nn.init.normal_(self.stretch.weight, std=0.1)
        self.norm = nn.LayerNorm(width)
        self.register_buffer("bins", torch.linspace(0, 1, settings.position_bins))
        views, side, _ = shapes["picture"]
        gains = torch.tensor([settings.scene_gain] + (views - 1) * [1.0])
        self.register_buffer("gains", gains[:, None, None] * (settings.usual_side / side) ** 2)

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        # Levels come unscaled, since each pass over the pictures costs a tenth of an update.
        picture = torch.addcmul(-128 / 255 * self.gains, observations["picture"], self.gains / 255)
        distances = (observations["position"][:, :, None] - self.bins).abs() * len(self.bins)
        position = (1 - distances / 2).clamp(min=0).flatten(1)
        index = observations["checkpoint"][:, 0].long()
        place = self.checkpoint(index) + self.stretch(index // self._settings.stretch)
        summed = (
            self.picture(picture.flatten(1))
            + self.hints(torch.cat([observations["hints"], position], dim=1))
            + self._settings.checkpoint_gain * place
        )
        if self.embedding is not None:
            summed = summed + self.embedding(observations["embedding"])
        return torch.relu(self.norm(summed))
