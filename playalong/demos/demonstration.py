"""What a follower returns: a run that replays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from playalong.demos.judging.verdict import Verdict
from playalong.games.adapter import Game, Moment

if TYPE_CHECKING:
    from playalong.routes.route import Route


@dataclass(frozen=True, eq=False)
class Demonstration:
    """`actions` replay from `reset(seed=seed)`, with no sticky actions or no-op starts.

    A follower needs to give only those two. The route and video frames then come from a replay.
    """

    actions: Sequence[int]
    seed: int = 0
    stopped: str = "finished"
    """Why the follower stopped, in a word for programs."""
    reason: str = ""
    """The same, in a sentence."""
    steps: int = 0
    """Game steps that finding it took."""
    route: "Route | None" = field(default=None, repr=False)
    """The route as this run corrects it, holding the run as its `scouted_actions`."""
    video_frames: Sequence[int] = field(default=(), repr=False)
    """For each action, the frame of the video that the run has then got to."""
    figures: dict[str, Any] = field(default_factory=dict, repr=False)
    """Whatever else is worth reporting. From `follow`, all that its `--json` prints."""
    verdict: Verdict | None = field(default=None, repr=False)
    """From comparing the replay's pictures with the video's."""
    frame_actions: Sequence[int] = field(default=(), repr=False)
    """An action for each emulator frame, if the run was found at that grain."""
    is_finer: bool = False
    """Whether `actions` are those, since no run in the game's own steps gets as far."""
    registration: dict[str, Any] = field(default_factory=dict, repr=False)
    """Where the video's screen is, from a follower that needed no route to find it."""

    @property
    def game(self) -> dict[str, Any] | None:
        """The game's Gymnasium `id` and `arguments`, unless it is the user's own."""
        return None if self.route is None else self.route.game

    @property
    def reproduced(self) -> bool:
        """Whether the replay's own pictures show what the video shows, to its end."""
        return self.verdict is not None and self.verdict.reproduced

    @property
    def matched(self) -> float:
        """The share of the video that the replay shows."""
        return 0.0 if self.verdict is None else self.verdict.reported_match

    @property
    def followed(self) -> float:
        """The share of the video that the run has got through, confirmed or not."""
        passed = None if self.verdict is None else self.verdict.scenes_passed
        return self.matched if passed is None else passed

    @property
    def standing(self) -> tuple[bool, float]:
        return self.reproduced, self.followed

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("figures", ()):
            return self.figures[name]
        raise AttributeError(name)

    def replay(self, game: Game) -> Iterator[Moment]:
        """The game at reset and after each of its steps."""
        return (game.replay_frames if self.is_finer else game.replay)(self.actions, self.seed)

    def by_step(self, values: Sequence[int], game: Game) -> list[int]:
        """From a value for each action, one for each step of `replay`: its last frame's."""
        skip = game.frameskip if self.is_finer else 1
        return [int(values[min(at + skip, len(values)) - 1]) for at in range(0, len(values), skip)]

    @property
    def cursors(self) -> np.ndarray | None:
        """How many of its route's checkpoints are behind it after each step, if that is known."""
        route = self.route
        if route is None:
            return None
        return route.frame_cursors if self.is_finer else route.scouted_cursors

    @classmethod
    def in_route(cls, route: "Route") -> "Demonstration | None":
        """The furthest run that a route holds, if any."""
        is_finer = route.frame_actions is not None
        actions = route.frame_actions if is_finer else route.scouted_actions
        if actions is None or not len(actions):
            return None
        seed, listed = route.source["scouting"]["seed"], actions.tolist()
        fine = listed if is_finer else ()
        return cls(listed, seed, route=route, frame_actions=fine, is_finer=is_finer)
