"""Own play that separates place from time.

From one snapshot, a few actions are each held for a moment. Their outcomes share a time and
differ in place. The same actions after a wait give the same places at another time.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from playalong.core.budget import Budget
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.featurizers.training.settings import BranchSettings
from playalong.games.adapter import Game
from playalong.games.probing import idle_action


class _Player:
    """Holds actions from snapshots, and counts its steps."""

    def __init__(
        self, game: Game, frame_format: FrameFormat, depth: int, tuned: BranchSettings
    ) -> None:
        self.tuned = tuned
        self.game, self.frame_format, self.depth = game, frame_format, depth
        self.idle = idle_action(game)
        self.steps = 0

    def hold(self, state: Any, action: int, steps: int) -> tuple[np.ndarray, Any] | None:
        """The last stack of frames and a snapshot, or None if the game or a life ended."""
        self.game.restore(state, same_chance=False)
        frames, lives = [], set()
        for left in reversed(range(steps)):
            time_step = self.game.step(action, draw=left < self.depth)
            self.steps += 1
            lives.add(time_step.lives)
            if time_step.over:
                self.game.reset()
                return None
            if left < self.depth:
                frames.append(time_step.picture.copy())
        if len(lives) > 1:
            return None
        padded = frames[:1] * (self.depth - len(frames)) + frames
        return prepare_frames(padded, self.frame_format), self.game.snapshot()


def _changed(first: np.ndarray, second: np.ndarray, tuned: BranchSettings) -> np.ndarray:
    return np.abs(first[-1].astype(np.int16) - second[-1]).max(-1) > tuned.changed


def _cell(changed: np.ndarray, tuned: BranchSettings) -> tuple[int, ...]:
    centre = np.median(np.argwhere(changed), axis=0)
    return tuple((centre * tuned.cells_a_side / changed.shape).astype(int))


def play_branches(
    game: Game,
    frame_format: FrameFormat,
    depth: int,
    budget: Budget,
    rng: np.random.Generator,
    tuned: BranchSettings = BranchSettings(),
) -> tuple[np.ndarray, int]:
    """Play; return the examples and the steps taken.

    Examples are stacks indexed by (example, time, place), with two times and two places. Play
    restarts from the parts of the screen where it has moved things least, so it spreads out.
    """
    player = _Player(game, frame_format, depth, tuned)
    game.reset(int(rng.integers(2**31)))
    opening = game.snapshot()
    snapshots: dict[tuple[int, ...], list[Any]] = defaultdict(list)
    visits: dict[tuple[int, ...], int] = defaultdict(int)
    examples = []
    while not budget.is_spent(player.steps):
        cell = min(
            snapshots, key=lambda cell: visits[cell] + tuned.visit_noise * rng.random(), default=()
        )
        visits[cell] += 1
        choices = snapshots.get(cell, [opening])
        start = choices[rng.integers(len(choices))]
        for example, moved, ends in _branch(player, start, rng):
            examples.append(example)
            reached = _cell(moved, tuned)
            visits[reached] += 1
            # Come to rest, so that waiting will not move the player. Fatal falls end here.
            if rest := player.hold(ends[rng.integers(2)], player.idle, tuned.settling_steps):
                snapshots[reached] = [*snapshots[reached], rest[1]][-tuned.snapshots_a_cell :]
    shape = (len(examples), 2, 2, depth, *frame_format.shape)
    return np.array(examples, np.uint8).reshape(shape), player.steps


def _branch(
    player: _Player, start: Any, rng: np.random.Generator
) -> list[tuple[list[list[np.ndarray]], np.ndarray, list[Any]]]:
    """Each pair of actions that moved the same pixels before and after a wait: its stacks,
    those pixels, and snapshots to go on from."""
    tuned = player.tuned
    hold = int(rng.integers(tuned.hold[0], tuned.hold[1] + 1))
    actions = rng.permutation(player.game.actions)[: tuned.branches].tolist()
    before = {a: end for a in actions if (end := player.hold(start, a, hold))}
    ends = [stack for stack, _ in before.values()]
    if not any(_changed(ends[0], other, tuned).any() for other in ends[1:]):
        return []
    late = player.hold(start, player.idle, int(rng.integers(1, tuned.longest_wait + 1)))
    if late is None:
        return []
    after = {a: end for a in before if (end := player.hold(late[1], a, hold))}
    found = []
    for one, other in zip(after, list(after)[1:], strict=False):
        stacks = [[time[one][0], time[other][0]] for time in (before, after)]
        moved, moved_later = (_changed(time[0], time[1], tuned) for time in stacks)
        if (moved & moved_later).sum() > tuned.same_effect * (moved | moved_later).sum():
            found.append((stacks, moved, [after[one][1], before[other][1]]))
    return found
