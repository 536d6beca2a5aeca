"""Showing a stuck agent what the search did at the place where it is stuck."""

from collections.abc import Sequence

import numpy as np
import torch
from stable_baselines3.common.policies import ActorCriticPolicy

_LEAD_IN = 8  # steps before a checkpoint was passed; earlier ones are mostly wandering
_MAX_GRADIENT = 0.5


class Coach:
    """Holds the search's run: what the agent would have seen before each action.

    A confident policy can stop trying a rare action, such as the one jump that takes a key, and
    then never learns that it pays. A nudge makes it try; the reward does the rest.
    """

    def __init__(self, seen: list[dict[str, np.ndarray]], actions: Sequence[int]) -> None:
        self._seen = {key: np.concatenate([step[key] for step in seen]) for key in seen[0]}
        self._actions = np.array(actions)
        self._reached = np.maximum.accumulate(self._seen["checkpoint"][:, 0])

    def nudge(self, policy: ActorCriticPolicy, checkpoints: Sequence[int]) -> None:
        """One gradient step towards the actions that passed these checkpoints."""
        passed = np.searchsorted(self._reached, np.array(checkpoints, int), side="right")
        passed = passed[passed < len(self._actions)]
        steps = np.unique((passed[:, None] - np.arange(1, _LEAD_IN + 1)).clip(min=0))
        if not len(steps):
            return
        seen, _ = policy.obs_to_tensor({key: rows[steps] for key, rows in self._seen.items()})
        actions = torch.as_tensor(self._actions[steps], device=policy.device)
        policy.optimizer.zero_grad()
        (-policy.get_distribution(seen).log_prob(actions).mean()).backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), _MAX_GRADIENT)
        policy.optimizer.step()
