"""Teaching the agent to stand still where it has just died."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import torch

from playalong.agents.cloning import descend
from playalong.agents.tuning import HesitationSettings


class Hesitation:
    """Where every try dies, no action has an advantage, and a confident policy keeps to its own.

    So the last steps before a death are labelled idle. That ends when the deaths do, and the
    reward undoes it wherever waiting is no use.
    """

    def __init__(self, idle: int, settings: HesitationSettings) -> None:
        self._idle, self._settings = idle, settings
        self._lately: deque[dict[str, torch.Tensor]] = deque(maxlen=settings.steps)
        self._fatal: list[dict[str, torch.Tensor]] = []
        self._steps = 0

    def watch(self, seen: dict[str, torch.Tensor], infos: Sequence[dict[str, Any]]) -> None:
        """What each game's agent saw before a step, and the `Curriculum`'s infos after it."""
        self._lately.append(seen)
        self._steps += len(infos)
        for index, info in enumerate(infos):
            if info["ended_in_death"]:
                own = list(self._lately)[-info["finished"].steps :]
                self._fatal += [{key: rows[index] for key, rows in step.items()} for step in own]

    def teach(self, policy: Any, annealing: float) -> None:
        """One gradient step on the deaths since the last."""
        fatal, steps, self._fatal, self._steps = self._fatal, self._steps, [], 0
        if not fatal:
            return
        seen = {key: torch.stack([step[key] for step in fatal]) for key in fatal[0]}
        logs = policy.get_distribution(seen).distribution.logits[:, self._idle]
        loss = -logs.sum() * annealing * self._settings.weight / steps
        descend(policy, loss, self._settings.max_gradient)
