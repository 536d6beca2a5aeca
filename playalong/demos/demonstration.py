"""A video in the environment's own terms: a seed and actions that replay what it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from playalong.demos.judging.verdict import Verdict
from playalong.games.adapter import Game, TimeStep

if TYPE_CHECKING:
    from playalong.routes.route import Route

COUNTS = ("refits", "lives_lost", "checkpoints_dropped", "changes_waived")


@dataclass(frozen=True, eq=False)
class Demonstration:
    """`actions` replay from `reset(seed=seed)`, with no sticky actions or no-op starts.

    It is the one thing that passes from a search to training. A follower needs to give only the
    actions and the seed; a replay then supplies the route, the cursors and the verdict.
    """

    actions: Sequence[Any]
    """Ids from `Game.actions` or, if the game's actions are continuous, arrays."""
    seed: int = 0
    stopped: str = "finished"
    """Why the follower stopped, in one word for programs."""
    reason: str = ""
    """Why the follower stopped, in a sentence for people."""
    steps: int = 0
    """The number of game steps that the search took."""
    route: "Route | None" = field(default=None, repr=False)
    """The route that was built from this demonstration, or corrected by it."""
    video_frames: Sequence[int] = field(default=(), repr=False)
    """For each action, the frame of the video that the replay has then reached."""
    errors: Sequence[float] = field(default=(), repr=False)
    """From `track`: after each action, the distance from the state that was read, in spreads."""
    figures: dict[str, Any] = field(default_factory=dict, repr=False)
    """Anything else worth reporting. From `follow`, all that its `--json` prints."""
    verdict: Verdict | None = field(default=None, repr=False)
    """The result of comparing the replay's frames with the video's."""
    frame_actions: Sequence[int] = field(default=(), repr=False)
    """An action for each emulator frame, if the search worked at frame skip 1."""
    is_finer: bool = False
    """Whether `actions` are at frame skip 1, since no run at the game's own gets as far."""
    registration: dict[str, Any] = field(default_factory=dict, repr=False)
    """Where the video's screen is, from a follower that needed no route to find it."""
    cursors: Sequence[int] | None = field(default=None, repr=False)
    """After each game step, the number of `route`'s checkpoints passed. Idle steps at the end,
    which only wait for points to be counted, may have none."""
    coarse: "Demonstration | None" = field(default=None, repr=False)
    """If `is_finer`, the furthest run that was found at the game's own frame skip."""
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    """The follower's tuned settings, as a record."""
    found_in: Any = field(default=None, repr=False)
    """The `GameMaker.identity` of the game that it replays in."""

    @property
    def game(self) -> dict[str, Any] | None:
        """The game's Gymnasium `id` and `arguments`, unless it is the user's own."""
        return None if self.route is None else self.route.game

    @property
    def reproduced(self) -> bool:
        """Whether the replay's own frames show what the video shows, to its end."""
        return self.verdict is not None and self.verdict.reproduced

    @property
    def is_whole(self) -> bool:
        """Whether it gets to the video's end, by the verdict or else by the follower's word."""
        return self.stopped == "finished" if self.verdict is None else self.reproduced

    @property
    def matched(self) -> float:
        """The fraction of the video that the replay shows."""
        return 0.0 if self.verdict is None else self.verdict.reported_match

    @property
    def followed(self) -> float:
        """The fraction of the video that the replay gets through, confirmed or not."""
        passed = None if self.verdict is None else self.verdict.scenes_passed
        return self.matched if passed is None else passed

    @property
    def standing(self) -> tuple[bool, bool, float]:
        """A key that sorts demonstrations of one video from worst to best."""
        ends_on_score = self.reproduced or (self.verdict is not None and self.verdict.ends_on_score)
        return self.reproduced, ends_on_score, self.followed

    @property
    def reached(self) -> int:
        """The most checkpoints that it has passed at any step."""
        return 0 if self.cursors is None else int(max(self.cursors, default=0))

    @property
    def counts(self) -> dict[str, int]:
        return {name: self.figures[name] for name in COUNTS if name in self.figures}

    @property
    def in_whole_steps(self) -> "Demonstration":
        """The furthest run at the game's own frame skip, for searches that go on from it."""
        if not self.is_finer:
            return self
        return self.coarse or Demonstration([], self.seed, cursors=[])

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("figures", ()):
            return self.figures[name]
        raise AttributeError(name)

    def replay(self, game: Game, draw_from: int | None = 0) -> Iterator[TimeStep]:
        """Play it in `game`, yielding the reset and then each of the game's steps."""
        if self.is_finer:
            return game.replay_frames(self.actions, self.seed)
        return game.replay(self.actions, self.seed, draw_from)

    def placed(
        self, route: "Route", cursors: list[int], game: Game, **counts: int
    ) -> "Demonstration":
        """With this route, its progress along that, and more `figures`."""
        coarse = None
        if self.is_finer:
            steps = leading_steps(bytes(list(self.actions)), game.frameskip)[: len(cursors)]
            coarse = Demonstration(steps, self.seed, cursors=cursors[: len(steps)])
        figures = {**counts, **self.figures}
        return replace(self, route=route, cursors=cursors, coarse=coarse, figures=figures)

    def by_step(self, values: Sequence[Any], game: Game) -> list[Any]:
        """From a value for each action, make one for each step of `replay`: its last frame's."""
        skip = game.frameskip if self.is_finer else 1
        return [values[min(at + skip, len(values)) - 1] for at in range(0, len(values), skip)]


def leading_steps(actions: bytes, step: int) -> list[int]:
    """From an action for each frame, the steps before the first in which the action changes."""
    groups = np.frombuffer(actions[: len(actions) // step * step], np.uint8).reshape(-1, step)
    mixed = np.flatnonzero(np.ptp(groups, axis=1))
    return groups[: mixed[0] if len(mixed) else None, 0].tolist()
