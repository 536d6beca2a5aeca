"""One episode's place on a route. Its copy is the whole of a reward's state."""

import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Detection(NamedTuple):
    """What a route's featurizer makes of one frame."""

    embedding: np.ndarray  # centred and of unit length, or zero if the frame shows nothing
    grey: np.ndarray  # the prepared frame
    x: float  # of the avatar; NaN if the featurizer cannot place it
    y: float
    score: float


NOTHING = Detection(np.empty(0, np.float32), np.empty((0, 0), np.uint8), *3 * [float("nan")])


@dataclass
class Progress:
    """One episode's place on a route, as a reward is given it.

    Attributes:
        earned: Whether this step reached a checkpoint for the first time.
        cursor: The number of the next checkpoint. A lost life can move it back.
        reached: The furthest that the cursor has been.
        seen: This frame's `embedding` (centred, of unit length), its `grey` picture, and the
            avatar's `x` and `y`, which are NaN if unknown.
        features: The featurizer's output for this frame, before any centring.
        state: The env's observation, if the route is of states.
        steps: The steps taken so far.
        steps_since_checkpoint: The steps since the cursor last moved on.
        life_lost: Whether this step lost a life.
        died_off_route: Whether it did so where the video does not.
        truncated: Whether the episode was cut short here, and could have gone on.
        memory: A dict for the reward's own state, empty at first. Snapshots copy it.
    """

    cursor: int = 0  # the next checkpoint to look for; a lost life can move it back
    reached: int = 0  # the furthest the cursor has been; only checkpoints from here on pay
    lives: int | None = None
    steps_since_checkpoint: int = 0
    memory: dict[str, Any] = field(default_factory=dict)  # a reward's own, empty at first
    steps: int = 0

    # Of the latest step alone.
    seen: Detection = NOTHING
    features: np.ndarray = field(default_factory=lambda: NOTHING.embedding)  # not yet centred
    state: np.ndarray | None = None  # the observation, if the route is of states
    earned: bool = False  # it reached a checkpoint for the first time
    life_lost: bool = False
    died_off_route: bool = False  # and not where the video does
    caught_up: bool = False  # it passed checkpoints that it had missed
    truncated: bool = False  # the episode was cut short here, and could have gone on
    revisions: tuple[float, ...] = ()  # it ended, and this is added to each of its last steps

    # What the detector and the rule carry from step to step.
    earlier_frames: np.ndarray | None = None  # for a featurizer that stacks them
    first_state: np.ndarray | None = None
    last_seen: np.ndarray | None = None
    position: tuple[float, float] | None = None  # where the avatar was last seen
    steps_unseen: int = 0
    steps_unsure: int = 0  # since the avatar was seen beyond doubt
    entered_at: tuple[float, float] | None = None  # where it began, or landed after a leap
    leapt: bool = False  # across the screen, since the last checkpoint
    fell_at: np.ndarray | None = None  # set from a lost life until the route is found again
    trail: tuple[int, ...] = ()  # checkpoints beyond the look-ahead that it has just passed
    passed: int = 0  # as `reached`, which training lowers. Changes before this have been made.
    display: tuple[Any, np.ndarray | None] | None = None  # a gate's pixels, if they had drifted
    off_route_deaths: int = 0  # lives lost where the video loses none
    excused: int = -1  # the last of the video's respawns that a lost life was put down to

    # With several videos.
    branches: tuple["Progress", ...] = ()  # its place on each other video's route
    count: int = 0  # of checkpoints earned on the way to this place
    steps_since_pay: int = 0

    def copy(self) -> "Progress":
        """Without `seen` and `features`, which are large, and stale once the copy is restored."""
        memory = copy.deepcopy(self.memory) if self.memory else {}
        branches = tuple(way.copy() for way in self.branches)
        stale = {"seen": NOTHING, "features": NOTHING.embedding}
        return Progress(**{**vars(self), **stale, "memory": memory, "branches": branches})

    def begin_step(self, lives: int | None) -> None:
        self.life_lost = lives is not None and lives < (self.lives or 0)
        self.lives = self.lives if lives is None else lives
        self.earned = self.died_off_route = self.caught_up = self.truncated = False
        self.revisions = ()
        self.steps += 1
        self.steps_since_checkpoint += 1

    def move_to(self, cursor: int) -> None:
        self.earned = cursor > self.reached
        self.cursor, self.reached = cursor, max(cursor, self.reached)
        self.passed = max(cursor, self.passed)
        self.steps_since_checkpoint, self.leapt, self.trail = 0, False, ()

    def start_over(self) -> None:
        """Require every change again, and look for the avatar as in a game's first frame."""
        self.passed, self.display, self.position = 0, None, None
