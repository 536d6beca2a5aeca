"""The networks that learn from labels, and the stock Stable-Baselines3 policies they fold into."""

import copy
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from playalong.agents.distilled.stacks import DEPTH, SPACE
from playalong.agents.interface import Interface
from playalong.agents.models import spaces_alone

_LAYERS = ((DEPTH, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1))
_FEATURES, _WIDTH = 64 * 7 * 7, 512
_MOTION_GAIN, _STATE_WIDTH = 4, 256
_ACTION_GAIN = 0.1  # of a continuous action's range
_LOG_DEVIATION = -2  # of continuous actions, for whoever samples them or trains on


class Student(nn.Module):
    """`NatureCNN`, with batch norm, on the newest picture and each step's change.

    Both are linear, so they fold into its weights. Without them, walls drown out a small avatar.
    """

    mix: torch.Tensor

    def __init__(self, actions: gym.Space, gain: float = 1.0) -> None:
        """`gain` multiplies the outputs. A small one lets Adam place continuous actions finely."""
        super().__init__()
        self._gain = gain
        self._actions, self.is_continuous = actions, isinstance(actions, gym.spaces.Box)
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
        return self._gain * self.head(torch.relu_(self.dense(maps.flatten(1)))).float()

    @torch.no_grad()
    def folded(self, sharpness: float = 1.0) -> PPO:
        """A stock `PPO("CnnPolicy")` that computes this function. `sharpness` multiplies any
        logits."""
        own, model = copy.deepcopy(self).cpu().eval(), stock_model(self._actions)
        pairs = zip(own.convolutions, own.norms, strict=True)
        layers: list[Any] = [*(fuse_conv_bn_eval(*pair) for pair in pairs), own.dense, own.head]  # type: ignore[type-var, arg-type]
        layers[0].weight.copy_(torch.einsum("omyx,mi->oiyx", layers[0].weight, own.mix))
        for parameter in own.head.parameters():
            parameter.mul_(self._gain * (1 if self.is_continuous else sharpness))
        stock: list[Any] = [
            m for m in model.policy.features_extractor.modules() if hasattr(m, "weight")
        ]
        for theirs, ours in zip([*stock, model.policy.action_net], layers, strict=True):
            theirs.load_state_dict(ours.state_dict())
        return model


class StateStudent(nn.Module):
    """Two dense layers on the newest state or, with `sees_changes`, on each step's change too.

    `statistics` are each dimension's mean and deviation. One with a deviation of 0 is ignored.
    """

    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, actions: gym.Space, statistics: Any, sees_changes: bool) -> None:
        super().__init__()
        self._actions, self.is_continuous = actions, isinstance(actions, gym.spaces.Box)
        mean, deviation = torch.tensor(statistics)[..., None]
        self.register_buffer("mean", mean)
        self.register_buffer("scale", torch.where(deviation > 0, 1 / deviation, 0))
        inputs = len(mean) * (DEPTH if sees_changes else 1)
        self.norm = nn.BatchNorm1d(inputs) if sees_changes else None  # changes are far smaller
        sizes = inputs, _STATE_WIDTH, _STATE_WIDTH, gym.spaces.flatdim(actions)
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        """Logits, or continuous actions, from (batch, dimensions, DEPTH)."""
        with torch.autocast(states.device.type, enabled=False):
            states = (states - self.mean) * self.scale
            hidden = states[..., -1]
            if self.norm is not None:
                hidden = self.norm(torch.hstack([hidden, states.diff().flatten(1)]))
            for layer in self.layers[:-1]:
                hidden = torch.tanh(layer(hidden))
            return self.layers[-1](hidden)

    @torch.no_grad()
    def folded(self, sharpness: float = 1.0) -> PPO:
        """A stock `PPO("MlpPolicy")` that computes this function."""
        own, model = copy.deepcopy(self).cpu(), stock_model(self._actions, len(self.mean))
        first, _, last = layers = list[Any](own.layers)
        first.weight.mul_(own.scale.T)
        first.bias.sub_(first.weight @ own.mean[:, 0])
        for parameter in last.parameters():
            parameter.mul_(1 if self.is_continuous else sharpness)
        stock = [*list(model.policy.mlp_extractor.policy_net)[::2], model.policy.action_net]
        for theirs, ours in zip(stock, layers, strict=True):
            theirs.load_state_dict(ours.state_dict())
        return model


Network = Student | StateStudent


def network_for(interface: Interface, actions: list[int], sees_future: bool = False) -> Network:
    """A policy or, if it `sees_future`, an inverse model."""
    space = interface.space(actions)
    if interface.state is None:
        if isinstance(space, gym.spaces.Box):
            return Student(space, _ACTION_GAIN * float(np.mean(space.high - space.low)))
        return Student(space)
    return StateStudent(space, interface.state, sees_changes=sees_future)


def stock_model(actions: gym.Space, state_size: int = 0) -> PPO:
    """On stacks of pictures, unless it takes a state of this size."""
    network: dict[str, Any] = {"log_std_init": _LOG_DEVIATION, "ortho_init": False}
    policy = "CnnPolicy"
    seen: gym.Space = SPACE
    if state_size:
        policy, seen = "MlpPolicy", gym.spaces.Box(-np.inf, np.inf, (state_size,))
        network["net_arch"] = [_STATE_WIDTH] * 2
    games = DummyVecEnv([lambda: spaces_alone(seen, actions)])
    return PPO(policy, games, n_steps=128, policy_kwargs=network, device="cpu")
