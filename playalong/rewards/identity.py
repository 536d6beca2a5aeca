"""Checking that a reward which is handed back is the one that a run was trained on.

Code cannot be saved, so what it does is: its cursors and rewards on the route's own frames.
"""

import json
from dataclasses import asdict, dataclass, is_dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from playalong.core.errors import InputError
from playalong.rewards.base import Reward
from playalong.rewards.registry import (
    DEFAULT_REWARD,
    REWARDS,
    RewardSource,
    describe_reward,
    make_reward,
    reward_code,
)
from playalong.rewards.trials import run_trial, watched
from playalong.routes.route import Route

_CHECKPOINTS = 12  # whose frames are shown, each twice, so that waiting is priced too
_SLACK = 0.02  # of the largest reward, for another processor's rounding


@dataclass(frozen=True)
class SavedReward:
    """What a run keeps of its reward."""

    name: str = DEFAULT_REWARD
    installed: bool = True
    settings: dict[str, Any] | None = None
    behaviour: list[list[float]] | None = None
    """For the user's own code: the cursor and the reward at each step of a fixed episode."""

    @classmethod
    def of(cls, source: RewardSource, reward: Reward) -> Self:
        described = describe_reward(source)
        behaviour = None if described["installed"] else _behaviour(reward)
        return cls(**described, settings=_settings(reward), behaviour=behaviour)

    def remade(self, given: RewardSource | None, route: Route, where: object) -> Reward:
        """The run's reward, from `given` if that is the user's own code.

        Raises InputError if the code is missing, or is another reward.
        """
        if given is None or (self.installed and self.is_named(given)):
            return self._installed(route, where)
        made, name = make_reward(given, route), describe_reward(given)["name"]
        classes = (name, type(made).__name__, REWARDS.name_of(type(made)))
        if self.name not in classes:
            raise InputError(f"{where}: was trained on the reward {self.name}, not {name}")
        if not self._is_like(made):
            raise InputError(
                f"{where}: was trained on another {self.name}; this one has other settings, or "
                "pays differently"
            )
        return made

    def is_named(self, given: RewardSource) -> bool:
        return describe_reward(given) == {"name": self.name, "installed": self.installed}

    def _installed(self, route: Route, where: object) -> Reward:
        if not self.installed:
            raise InputError(
                f"{where}: was trained on your own reward, {self.name}, and holds no code; "
                "pass it again as reward=, or as --reward module:name"
            )
        if self.name not in REWARDS:
            raise InputError(f"{where}: its reward, {self.name!r}, is not installed")
        return make_reward(partial(reward_code(self.name), **self.settings or {}), route)

    def _is_like(self, made: Reward) -> bool:
        settings = _settings(made) or {}
        if any(settings.get(name, value) != value for name, value in (self.settings or {}).items()):
            return False
        if self.behaviour is None:
            return True
        saved, found = np.array(self.behaviour), np.array(_behaviour(made))
        slack = _SLACK * np.abs(saved).max(axis=1, keepdims=True, initial=0)
        return saved.shape == found.shape and bool((np.abs(saved - found) <= slack).all())


def _settings(reward: Reward) -> dict[str, Any] | None:
    """As they read back from JSON."""
    tuned: Any = reward.settings
    return json.loads(json.dumps(asdict(tuned))) if is_dataclass(tuned) else None  # type: ignore[arg-type]


def _behaviour(reward: Reward) -> list[list[float]] | None:
    route = reward.route
    if route.frames is None:
        return None
    numbers = np.repeat([0, *route.course.frame_numbers[:_CHECKPOINTS]], 2)
    trial, again = (run_trial(reward, watched(route.frames[numbers])) for _ in range(2))
    # A network's weights are saved apart, and a reward may keep counts or draw random numbers.
    is_steady = reward.network is None and trial.pay == again.pay
    return [list(map(float, trial.cursors)), trial.pay if is_steady else [0.0] * len(trial.pay)]
