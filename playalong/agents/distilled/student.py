"""The network that is distilled, and the stock Stable-Baselines3 policy that it folds into."""

import copy
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from playalong.agents.distilled.stacks import DEPTH, SPACE
from playalong.agents.models import spaces_alone

_LAYERS = ((DEPTH, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1))
_FEATURES, _WIDTH = 64 * 7 * 7, 512
_MOTION_GAIN = 4
_LOG_DEVIATION = -2  # of continuous actions, for whoever samples them or trains on


class Student(nn.Module):
    """`NatureCNN`, with batch norm, on the newest picture and each step's change.

    Both are linear, so they fold into its weights. Without them, walls drown out a small avatar.
    """

    mix: torch.Tensor

    def __init__(self, actions: gym.Space) -> None:
        super().__init__()
        self._actions = actions
        mix = _MOTION_GAIN * (torch.eye(DEPTH).roll(1, 1) - torch.eye(DEPTH))
        mix[-1] = torch.eye(DEPTH)[-1]
        self.register_buffer("mix", mix)
        self.convolutions = nn.ModuleList(nn.Conv2d(*layer, bias=False) for layer in _LAYERS)
        self.norms = nn.ModuleList(nn.BatchNorm2d(layer[1]) for layer in _LAYERS)
        self.dense = nn.Linear(_FEATURES, _WIDTH)
        self.head = nn.Linear(_WIDTH, gym.spaces.flatdim(actions))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, stacks: torch.Tensor) -> torch.Tensor:
        """Logits, or continuous actions, from uint8 (batch, height, width, DEPTH)."""
        maps = (stacks.float() @ (self.mix.T / 255)).permute(0, 3, 1, 2)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            maps = torch.relu_(norm(convolution(maps)))
        return self.head(torch.relu_(self.dense(maps.flatten(1)))).float()

    @torch.no_grad()
    def folded(self, sharpness: float = 1.0) -> PPO:
        """A stock `PPO("CnnPolicy")` that computes this function. `sharpness` multiplies any
        logits."""
        own, model = copy.deepcopy(self).cpu().eval(), stock_model(self._actions)
        pairs = zip(own.convolutions, own.norms, strict=True)
        layers: list[Any] = [*(fuse_conv_bn_eval(*pair) for pair in pairs), own.dense, own.head]  # type: ignore[type-var, arg-type]
        layers[0].weight.copy_(torch.einsum("omyx,mi->oiyx", layers[0].weight, own.mix))
        for parameter in own.head.parameters():
            parameter.mul_(sharpness if isinstance(self._actions, gym.spaces.Discrete) else 1)
        stock: list[Any] = [
            m for m in model.policy.features_extractor.modules() if hasattr(m, "weight")
        ]
        for theirs, ours in zip([*stock, model.policy.action_net], layers, strict=True):
            theirs.load_state_dict(ours.state_dict())
        return model


def stock_model(actions: gym.Space) -> PPO:
    games, network = (
        DummyVecEnv([lambda: spaces_alone(SPACE, actions)]),
        {"log_std_init": _LOG_DEVIATION},
    )
    return PPO(
        "CnnPolicy",
        games,
        n_steps=128,
        policy_kwargs={**network, "ortho_init": False},
        device="cpu",
    )
