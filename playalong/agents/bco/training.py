"""BCO (Torabi et al. 2018, arXiv 1805.01954), with an inverse dynamics model as in VPT.

Each round has three parts. No reward, search or snapshot is used.

1. Play: at random at first, and later by the policy with noise. Those actions are known.
2. The inverse model learns to tell them from the observations around each.
3. It labels frames of the videos, and the policy learns to give those labels.

As the policy improves, its play comes to look like the videos, where the labels matter.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch.nn import functional

from playalong.agents.bco.explorer import Explorer
from playalong.agents.bco.inverse import InverseModel
from playalong.agents.bco.settings import BcoSettings
from playalong.agents.bco.windows import AROUND, BEFORE, Windows
from playalong.agents.distilled.dagger import Teaching
from playalong.agents.distilled.stacks import stacks_for
from playalong.agents.distilled.student import Network, network_for
from playalong.agents.interface import Interface
from playalong.core.budget import Budget
from playalong.core.progress import PERCENTAGE, Bar
from playalong.core.workers import Pipe, working
from playalong.featurizers.training.devices import seeded
from playalong.featurizers.training.encoders import mixed_precision
from playalong.games.maker import GameMaker

_LEAST_EPISODE_STEPS, _LEAST_SPREAD = 20, 0.02


class _Round(NamedTuple):
    sequences: list[tuple[np.ndarray, np.ndarray]]  # observations, and the actions between them
    scores: list[float]  # of the episodes that ended. They are only reported.


class _Player:
    """Episodes last up to `longest` steps, since a lost agent shows little that the videos do."""

    def __init__(
        self, maker: GameMaker, interface: Interface, longest: int, seed: int, tuned: BcoSettings
    ) -> None:
        self._interface, self._longest, self._tuned = interface, longest, tuned
        self._rng, self._stacks = np.random.default_rng(seed), stacks_for(interface)
        self._games = [maker() for _ in range(tuned.games)]
        self._actions, self._draws = self._games[0].actions, interface.state is None
        self._space = interface.space(self._actions)
        self.policy = network_for(interface, self._actions)
        self._left, self._scores = np.zeros((2, tuned.games))
        self._explorers = [self._begin(slot, 0) for slot in range(tuned.games)]

    def _begin(self, slot: int, spent: float) -> Explorer:
        rng, tuned = self._rng, self._tuned
        self._stacks.begin(slot, self._games[slot].reset(int(rng.integers(2**31)), self._draws))
        length = self._longest * min(1, 0.2 + 2 * spent) * rng.uniform(0.5, 1.5)
        self._left[slot], self._scores[slot] = max(_LEAST_EPISODE_STEPS, length), 0
        noise = tuned.noise * (1 - (1 - tuned.final_noise) * min(1, 1.5 * spent))
        return Explorer(self._space, rng, None if spent < tuned.random_share else noise)

    def _choose(self, slots: list[int]) -> list[Any]:
        with torch.inference_mode(), mixed_precision(torch.device("cpu")):
            outputs = self.policy.eval()(self._stacks.windows(slots)).numpy()
        return [each.choose(row) for each, row in zip(self._explorers, outputs, strict=True)]

    def play(self, weights: dict[str, np.ndarray], spent: float) -> _Round:
        self.policy.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
        slots, interface, played = list(range(len(self._games))), self._interface, _Round([], [])
        seen = [[self._stacks.newest(slot)] for slot in slots]
        taken: list[list[Any]] = [[] for _ in slots]
        for step in range(1, self._tuned.round_steps + 1):
            for slot, choice in enumerate(self._choose(slots)):
                action = interface.action(choice, self._actions)
                time_step = self._games[slot].hold(action, interface.hold, self._draws)
                self._stacks.step([slot], [choice], [time_step])
                seen[slot].append(self._stacks.newest(slot))
                taken[slot].append(gym.spaces.flatten(self._space, choice))
                self._scores[slot] += time_step.reward
                self._left[slot] -= 1
                is_over = time_step.over or self._left[slot] <= 0
                if is_over or step == self._tuned.round_steps:
                    played.sequences.append((np.array(seen[slot]), np.array(taken[slot])))
                if is_over:
                    played.scores.append(self._scores[slot].item())
                    self._explorers[slot] = self._begin(slot, spent)
                    seen[slot], taken[slot] = [self._stacks.newest(slot)], []
        return played

    def close(self) -> None:
        for game in self._games:
            game.close()


def _serve(make: Callable[[int], _Player], number: int, pipe: Pipe) -> None:
    player = make(number)
    while True:
        pipe.send(player.play(*pipe.receive()))


def _as_read(windows: torch.Tensor, inverse: InverseModel, tuned: BcoSettings) -> torch.Tensor:
    """Own play, with the errors that a video's observations have."""
    if inverse.reader is None or (reader := inverse.reader.reader) is None:
        errors = torch.tensor(tuned.level_noise)
    else:
        errors = torch.from_numpy(reader.statistic("median_error")).float()[:, None]
    strengths = torch.rand(len(windows), *[1] * (windows.ndim - 1))
    return windows + errors * strengths * torch.randn(windows.shape)


def _descend(
    network: Network, optimizer: torch.optim.Optimizer, inputs: torch.Tensor, targets: torch.Tensor
) -> float:
    device = next(network.parameters()).device
    with mixed_precision(device):
        outputs = network.train()(inputs.to(device))
    targets = targets.to(device)
    if network.is_continuous:
        # In each dimension's own units, or a light brake would be lost beside the steering.
        loss = ((outputs - targets) / targets.std(0).clamp(min=_LEAST_SPREAD)).square().mean()
    else:
        loss = functional.cross_entropy(outputs, targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def clone(
    videos: list[np.ndarray],
    maker: GameMaker,
    inverse: InverseModel,
    teaching: Teaching,
    budget: Budget,
    seed: int,
    workers: int,
    after_round: Callable[[dict[str, float]], bool],
    tuned: BcoSettings,
) -> None:
    """Train `inverse`, and `teaching`'s policy. Each video has an observation a step.

    `after_round` is given the round's figures, and says whether to stop.
    """
    interface, policy, hold = inverse.interface, teaching.student, inverse.interface.hold
    seed = (seed + teaching.steps) % 2**31  # so that a resumed job plays other games
    rng, longest = np.random.default_rng(seed), max(map(len, videos)) // hold
    phases = [video[first::hold] for video in videos for first in range(hold)]
    shown = Windows.of([phase for phase in phases if len(phase) > 1])
    outputs = gym.spaces.flatdim(interface.space(inverse.actions))
    own = Windows(tuned.remembered, videos[0][0], outputs)
    optimizer = torch.optim.Adam(inverse.network.to(teaching.device).parameters(), fused=True)

    def player(number: int) -> _Player:
        return _Player(maker, interface, longest, seed + number, tuned)

    def update_inverse() -> float:
        rows = own.draw(tuned.batch_size, rng)
        windows = _as_read(own.at(rows, AROUND), inverse, tuned)
        return _descend(inverse.network, optimizer, windows, own.actions_at(rows))

    def update_policy() -> float:
        rows = shown.draw(tuned.batch_size, rng)
        labels = inverse.targets(shown.at(rows, AROUND))
        return _descend(policy, teaching.optimizer, shown.at(rows, BEFORE), labels)

    bar = Bar(desc="Cloning", total=100, bar_format=PERCENTAGE)
    with seeded(teaching.device, seed), working(workers - 1, partial(_serve, player)) as pipes, bar:
        here = player(0)
        while True:
            spent = budget.share_spent(teaching.steps)
            weights = {name: each.cpu().numpy() for name, each in policy.state_dict().items()}
            for pipe in pipes:
                pipe.send((weights, spent))
            rounds = [here.play(weights, spent), *(pipe.receive() for pipe in pipes)]
            for seen, actions in (pair for each in rounds for pair in each.sequences):
                own.add(seen, actions)
                inverse.steps = teaching.steps = teaching.steps + len(actions)
            for each in (optimizer, teaching.optimizer):
                each.param_groups[0]["lr"] = tuned.learning_rate * min(1.0, 2.02 - 2 * spent)
            losses = {
                "inverse_loss": [update_inverse() for _ in range(tuned.updates * len(rounds))],
                "policy_loss": [update_policy() for _ in range(tuned.policy_updates * len(rounds))],
            }
            figures = {name: float(np.mean(each)) for name, each in losses.items()}
            if scores := [score for each in rounds for score in each.scores]:
                figures["score"] = float(np.mean(scores))
            bar.n = 100 * spent
            bar.set_postfix_str(
                f"{teaching.steps:,} steps, inverse loss {figures['inverse_loss']:.3f}"
            )
            if after_round(figures) or budget.is_spent(teaching.steps):
                break
        here.close()
