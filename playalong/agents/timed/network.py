"""A policy that begins by copying the demonstration's actions, and learns where to differ."""

import math
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from playalong.agents.timed.settings import TimedNetworkSettings

_CERTAIN = 1000  # a logit that outweighs all others


class _Unchanged(BaseFeaturesExtractor):
    def __init__(self, observation_space: gym.Space) -> None:
        super().__init__(observation_space, 1)

    def forward(self, observations: Any) -> Any:
        return observations


class _Network(nn.Module):
    """The logits are log(floor + a mixture of the spans' actions), plus learned corrections.

    The network chooses the mixture, so acting earlier or later is the same choice for any action.
    Each stretch of the demonstration also has a vector of its own, for what is particular to it.
    """

    def __init__(self, space: Any, settings: TimedNetworkSettings) -> None:
        super().__init__()
        self._settings, width = settings, settings.width
        self._spans, self._actions = space["actions"].shape
        self.latent_dim_pi, self.latent_dim_vf = self._actions, 1
        self.first = nn.Linear(space["hints"].shape[0] + self._spans * self._actions, width)
        self.second = nn.Linear(width, width)
        self.policy = nn.Linear(width, self._spans + self._actions)
        last = nn.Linear(width // 2, 1)
        self.value = nn.Sequential(nn.Linear(width, width // 2), nn.ReLU(), last)
        stretches = math.ceil(space["time"].high[0] / settings.stretch) + 8
        self.stretch = nn.Parameter(
            torch.zeros(stretches, settings.own_width + self._spans + self._actions)
        )
        self.own = nn.Linear(settings.own_width, width, bias=False)
        with torch.no_grad():
            self.stretch[:, : settings.own_width].normal_(std=0.02)
            self.policy.weight.mul_(0.01)
            self.policy.bias.zero_()
            self.policy.bias[: self._spans] = torch.tensor(settings.first_mixture).log()
            last.weight.mul_(0.1)
            last.bias.zero_()

    def forward(self, seen: dict[str, torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        settings, spans = self._settings, seen["actions"]
        # Between two stretches' vectors. The first row is for waiting, whose time is -1.
        at = torch.where(seen["time"] < 0, 0, 1 + seen["time"] / settings.stretch)
        rows = self.stretch[at.long() + torch.arange(2, device=at.device)]
        own = settings.stretch_gain * torch.lerp(rows[:, 0], rows[:, 1], at.frac())
        vector, nudges = own[:, : settings.own_width], own[:, settings.own_width :]
        hidden = self.first(torch.cat([seen["hints"], spans.flatten(1)], 1)) + self.own(vector)
        hidden = self.second(hidden.relu()).relu()
        chosen = self.policy(hidden) + settings.nudge_gain * nudges
        mixture, corrections = chosen.split([self._spans, self._actions], 1)
        copied = (mixture.softmax(1)[:, :, None] * spans).sum(1)
        is_forced = seen["forced"] == torch.arange(self._actions, device=at.device)
        logits = (settings.floor + copied).log() + corrections + _CERTAIN * is_forced
        return logits, self.value(hidden)

    def forward_actor(self, seen: dict[str, torch.Tensor]) -> torch.Tensor:
        return self(seen)[0]

    def forward_critic(self, seen: dict[str, torch.Tensor]) -> torch.Tensor:
        return self(seen)[1]


class TimedPolicy(ActorCriticPolicy):
    def __init__(self, *arguments: Any, settings: TimedNetworkSettings, **keywords: Any) -> None:
        self._settings = settings
        keywords["features_extractor_class"] = _Unchanged
        super().__init__(*arguments, **keywords)

    def _build(self, lr_schedule: Any) -> None:
        self.mlp_extractor = _Network(self.observation_space, self._settings)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        own = self.mlp_extractor.stretch
        shared = [each for each in self.parameters() if each is not own]
        groups: Any = [{"params": shared}, {"params": [own], "eps": self._settings.stretch_epsilon}]
        self.optimizer = self.optimizer_class(groups, lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]
