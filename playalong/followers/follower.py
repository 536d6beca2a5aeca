"""The follower seam: from a game, a registered video and a budget to a demonstration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from playalong.core.budget import Budget
from playalong.core.errors import wrong_kind
from playalong.core.plugins import Registry
from playalong.core.settings import NO_CHANGES, Changes
from playalong.datasets.registration.register import DrawnVideo
from playalong.datasets.video.clip import Clip
from playalong.demos.demonstration import Demonstration
from playalong.games.maker import GameMaker
from playalong.rewards.base import Reward
from playalong.routes.route import Route

DEFAULT_FOLLOWER = "auto"
FOLLOWERS = Registry(
    "follower",
    {
        DEFAULT_FOLLOWER: "playalong.followers.auto:auto",
        "explore": "playalong.followers.explore.follower:explore",
        "render": "playalong.followers.render.follower:render",
        "track": "playalong.followers.track:track",
    },
)
SAVE_EVERY_SECONDS = 20


@dataclass(frozen=True)
class SoFar:
    """An unfinished search, as it is saved. `arrays` are the follower's own, and hold `actions`."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    steps: int = 0
    refits: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    """Anything else that JSON can hold."""


class Planner(Protocol):
    """Makes a route only when one is needed, since that takes a while and can fail."""

    def reward(self) -> Reward: ...

    def route_of(self, video: DrawnVideo) -> Route: ...

    def fresh(self, route: Route) -> Reward: ...


@dataclass(frozen=True)
class FollowTask:
    """What a follower is given: the game, the video or its route, and a budget."""

    game: GameMaker
    """`game(exact=True)` makes one in which actions replay."""
    plan: Reward | Planner
    budget: Budget
    seed: int = 0
    clip: Clip | None = None
    """The video itself, unless a saved route was given."""
    workers: int | None = None
    by_score: bool = False
    """Whether the game's reward may guide the search."""
    is_for_a_route: bool = False
    """Training comes next, so a dead end is not worth the whole budget."""
    wants_whole_steps: bool = True
    """Whether a run that changes action between the game's steps is worth searching for again."""
    begun: SoFar = SoFar()
    save: Callable[[SoFar], None] = lambda _: None
    """Call it now and then. It comes back as `begun` if the search is interrupted."""
    seconds_to_finish: Callable[[int], float] = lambda _: 0.0
    """What the caller needs of the budget afterwards, for a run of so many steps."""
    after: Sequence[int] = ()
    """A run, with an action for each frame, that passes through the clip's start."""
    earlier: Demonstration | None = None
    """A run along the task's route that an earlier search found, to go on from."""
    changes: Changes = NO_CHANGES
    """The `--set` flags. A follower applies those in the group of its own name."""

    @property
    def reward(self) -> Reward:
        """It holds the route, whose `frames` are the registered video."""
        return self.plan if isinstance(self.plan, Reward) else self.plan.reward()

    @property
    def route(self) -> Route:
        return self.reward.route


class SharedTask:
    """One task, shared by searches that take turns. Each begins from what the last one saved."""

    def __init__(self, task: FollowTask) -> None:
        self._task, self.so_far = task, task.begun

    def task(self, **changes: Any) -> FollowTask:
        return replace(self._task, **{"begun": self.so_far, "save": self._save, **changes})

    def part(self, share: float, run_steps: int) -> Budget:
        """This share of what is left, once there is time to finish a run of so many steps."""
        left = self._task.budget.less(self._task.seconds_to_finish(run_steps))
        return left.part(share, self.so_far.steps)

    def keep(self, steps: int, arrays: dict[str, np.ndarray], **notes: Any) -> None:
        known = self.so_far
        arrays, notes = {**known.arrays, **arrays}, {**known.notes, **notes}
        self._save(replace(known, arrays=arrays, steps=steps, notes=notes))

    def closed(self, found: Demonstration) -> Demonstration:
        return replace(found, steps=max(found.steps, self.so_far.steps))

    def _save(self, so_far: SoFar) -> None:
        self.so_far = so_far
        self._task.save(so_far)


class Follower(Protocol):
    def __call__(self, task: FollowTask, /) -> Demonstration: ...


def as_follower(source: str | Follower | None) -> Follower:
    source = DEFAULT_FOLLOWER if source is None else source
    code = FOLLOWERS.load(source) if isinstance(source, str) else source
    if not callable(code):
        accepted = "a follower's name, module:name, or a function from a task to a Demonstration"
        raise wrong_kind("follower", accepted, code)
    return code
