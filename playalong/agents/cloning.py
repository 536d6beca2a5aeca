"""Behaviour cloning of the search's run, above all at the places where the agent fails."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatdim

from playalong.agents.start_states import StartStates
from playalong.agents.tuning import CloningSettings


def descend(policy: Any, loss: torch.Tensor, max_gradient: float) -> None:
    """One step of the policy's own optimizer, on a loss that is not the algorithm's."""
    policy.optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(policy.parameters(), max_gradient)
    policy.optimizer.step()


class Cloning:
    """Holds what the agent would have seen before each of the search's actions.

    Random play never stands still for two seconds between lasers, and a confident policy stops
    trying the one jump that takes a key. Cloning makes it try; the reward does the rest.
    """

    def __init__(
        self,
        seen: list[dict[str, np.ndarray]],
        actions: Sequence[Any],
        cursors: Sequence[int],
        starts: StartStates,
        settings: CloningSettings,
    ) -> None:
        self._seen = {key: np.concatenate([step[key] for step in seen]) for key in seen[0]}
        self._actions, self._settings = np.array(actions), settings
        self._cursors, self._starts = np.array(cursors), starts

    def pretrain(self, policy: Any) -> None:
        """Clone the run, roughly, so that learning starts from something like it."""
        steps, batch = (
            min(len(self._actions), self._settings.first_steps),
            self._settings.batch_size,
        )
        for _ in range(self._settings.first_epochs * steps // batch):
            self._clone(policy, self._starts.rng.integers(steps, size=batch))

    def where_it_fails(self, policy: Any) -> None:
        """A few gradient steps towards the search's actions, at checkpoints that mostly fail."""
        failure_rates, rng = self._starts.failure_rates(), self._starts.rng
        settings, last = self._settings, len(failure_rates) - 1
        ahead = np.minimum(self._cursors[:, None] + range(settings.lead_in + 1), last)
        need = np.maximum(0, failure_rates[ahead].max(axis=1) - settings.trouble)
        count = min(settings.batch_size, int(np.count_nonzero(need)))
        for _ in range(settings.updates if count else 0):
            self._clone(policy, rng.choice(len(need), count, False, need / need.sum()))

    def _clone(self, policy: Any, steps: np.ndarray) -> None:
        seen = {
            key: torch.as_tensor(rows[steps], device=policy.device)
            for key, rows in self._seen.items()
        }
        # The search held its actions, so the last one would give away the answer.
        last_actions = seen["hints"][:, -flatdim(policy.action_space) :]
        last_actions.copy_(last_actions[torch.randperm(len(steps))])
        actions = torch.as_tensor(self._actions[steps], device=policy.device)
        loss = -policy.get_distribution(seen).log_prob(actions).mean()
        descend(policy, loss, self._settings.max_gradient)
