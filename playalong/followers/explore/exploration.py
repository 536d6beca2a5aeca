"""One worker's share of a search: short, roughly aimed tries from the cells that it is given."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from playalong.followers.explore.settings import ExplorationSettings
from playalong.followers.explore.steering import STILL, Steering, direction, no_moves
from playalong.games.adapter import Game, TimeStep
from playalong.games.archive import Cell, Trajectory
from playalong.rewards.base import Reward
from playalong.routes.progress import Progress


@dataclass(frozen=True)
class Leeway:
    """How far a search may depart from the video."""

    look_ahead: int
    waived: frozenset[int] = frozenset()  # checkpoints whose lasting change is not required
    may_die: bool = False  # even where the video does not


@dataclass(frozen=True)
class Goal:
    """To get further along the route from these cells."""

    starts: list[Cell]
    leeway: Leeway
    moves: np.ndarray
    pause_share: float
    seed: int


@dataclass
class Findings:
    """Each cell's trajectory leads from the start whose number is beside it."""

    moves: np.ndarray
    cells: list[tuple[int, Cell]] = field(default_factory=list)
    tries: dict[int, float] = field(default_factory=dict)
    fatal: set[int] = field(default_factory=set)  # checkpoints passed by losing a life
    steps: int = 0
    unseen: int = 0  # steps on which the avatar was not found


class Exploration:
    def __init__(self, reward: Reward, game: Game, settings: ExplorationSettings) -> None:
        # The search has its own ways of passing a checkpoint, and follows one video.
        self._route = replace(
            reward.route, rule=replace(reward.route.rule, catch_up=0), branches=()
        )
        self._reward = reward.fresh(self._route)
        self._game, self._settings = game, settings
        self._leeway: Leeway | None = None
        avatar = self._route.avatar
        self._size = 1.0 if avatar is None else float(avatar.avatar_size.max())

    def allow(self, leeway: Leeway) -> None:
        if leeway != self._leeway:
            route, self._leeway = self._route, leeway
            rule = replace(route.rule, look_ahead=leeway.look_ahead)
            course = route.course.requiring_all_but(leeway.waived)
            self._reward = self._reward.fresh(replace(route, rule=rule, course=course))

    def retrace(
        self, seed: int, actions: Sequence[int], cursors: Sequence[int] | None, watched: int
    ) -> Iterator[Cell]:
        """Play from reset, yielding the last `watched` cells. Given `cursors` are believed."""
        first = 0 if cursors is None else max(0, len(actions) - watched)
        time_steps, score = self._game.replay(actions, seed, draw_from=first), 0.0
        for _, time_step in zip(range(first + 1), time_steps, strict=False):
            score += time_step.reward
        self._reward.begin([0], [time_step.picture], [time_step.lives])
        progress = self._reward.progress(0)
        trajectory = Trajectory(None, actions[:first], (cursors or ())[:first])
        self._reward.take_up(0, trajectory.cursors[-1] if first else 0)
        yield Cell(self._game.snapshot(), progress.copy(), trajectory, first, score)
        key: tuple[int, ...] = ()
        for step, time_step in enumerate(time_steps, first):
            key, score = self._see(time_step, key), score + time_step.reward
            if cursors is not None:
                self._reward.point_at(0, cursors[step])
            trajectory = Trajectory(trajectory, [actions[step]], [progress.cursor])
            yield self._cell(key, trajectory, step + 1, score)

    def run(self, goal: Goal) -> Findings:
        self.allow(goal.leeway)
        rng = np.random.default_rng(goal.seed)
        steering = Steering(goal.moves, self._settings.sharpness)
        findings = Findings(no_moves(len(self._game.actions)))
        frontier = max(start.progress.cursor for start in goal.starts)
        for number, start in enumerate(goal.starts):
            while findings.steps < self._settings.goal_steps:
                cells = self._try(start, goal, steering, rng, findings)
                findings.cells += [(number, cell) for cell in cells]
                findings.tries.setdefault(number, 1 if cells and not cells[0].tries else 2)
                if not cells or cells[-1].progress.cursor <= frontier:
                    break
                # New ground: go on from it at once.
                frontier = cells[-1].progress.cursor
                start = next(cell for cell in cells if cell.progress.cursor == frontier)
        return findings

    def _try(
        self,
        start: Cell,
        goal: Goal,
        steering: Steering,
        rng: np.random.Generator,
        findings: Findings,
    ) -> list[Cell]:
        """Play until checkpoints stop coming; return the cells that are worth going on from."""
        settings, choices = self._settings, self._game.actions
        self._game.restore(start.snapshot)
        self._reward.restore_state(0, start.progress)
        progress, key, score = self._reward.progress(0), start.key, start.score
        pauses = rng.random() < goal.pause_share
        pause = int(rng.integers(1, settings.longest_pause)) if pauses else 0
        aim, patience = rng.choice(settings.aims), int(rng.integers(*settings.patience))
        choice, hold, held_from = steering.action(STILL, rng), pause, None
        actions: list[int] = []
        cursors: list[int] = []
        cells: list[Cell] = []
        deadline = pause + patience
        # Leave to die is for the place that held the search up, and not for what comes next.
        stall = max(each.progress.cursor for each in goal.starts) + self._route.rule.look_ahead
        while len(actions) < deadline:
            if hold <= 0:
                if rng.random() < aim:
                    choice = steering.action(self._heading(progress, rng), rng)
                else:
                    choice = int(rng.integers(len(choices)))
                hold = int(rng.geometric(settings.release))
                held_from = len(actions), progress.position
            before, time_step = (key, progress.cursor), self._game.step(choices[choice])
            key, score, hold = self._see(time_step, key), score + time_step.reward, hold - 1
            actions.append(choices[choice])
            cursors.append(progress.cursor)
            steps, findings.steps = start.steps + len(actions), findings.steps + 1
            findings.unseen += math.isnan(progress.seen.x)
            if held_from and held_from[0] == len(actions) - 2 and held_from[1] is not None:
                findings.moves[self._direction(held_from[1], progress.position), choice] += 1
            finished = progress.cursor == len(self._route)
            if progress.life_lost:
                findings.fatal.update(range(before[1], progress.cursor))
            is_fatal = progress.died_off_route and not (goal.leeway.may_die and before[1] <= stall)
            if not finished and (time_step.over or is_fatal):
                for earlier in cells:
                    earlier.tries = max(0, settings.doomed_steps - (steps - earlier.steps)) / 2
                return [earlier for earlier in cells if earlier.steps < steps - 1]
            if (key, progress.cursor) != before:
                trajectory = Trajectory(start.trajectory, actions.copy(), cursors.copy())
                cells.append(self._cell(key, trajectory, steps, score))
            if finished:
                break
            if progress.life_lost:
                deadline = len(actions) + settings.dying_steps
            elif progress.steps_since_checkpoint == 0 and findings.steps < settings.goal_steps:
                deadline = max(deadline, len(actions) + patience)
            is_late = findings.steps >= settings.goal_steps + settings.doomed_steps
            if is_late and len(actions) > pause + patience:
                break
        return cells

    def _direction(self, start: Sequence[float], end: Sequence[float] | None) -> int:
        assert end is not None
        return direction(end[0] - start[0], end[1] - start[1], self._settings.least_move)

    def _heading(self, progress: Progress, rng: np.random.Generator) -> int:
        if progress.position is None:
            return int(rng.integers(STILL))
        targets, settings = self._route.course.positions, self._settings
        target = targets[min(progress.cursor + int(rng.integers(2)), len(targets) - 1)]
        is_far = np.abs(target - progress.position).max() > settings.far * self._size
        if is_far and rng.random() < settings.carry_on:
            last = progress.cursor - 1
            return self._direction(targets[max(last - 2, 0)], targets[max(last, 0)])
        return self._direction(progress.position, target)

    def _see(self, time_step: TimeStep, key: tuple[int, ...]) -> tuple[int, ...]:
        """Show the reward a step; return the key of the cell that it leads to from `key`."""
        self._reward.step([0], [time_step.picture], [time_step.lives])
        progress, settings = self._reward.progress(0), self._settings
        waited = min(progress.steps_since_checkpoint // settings.wait_steps, settings.most_waits)
        _, grey, x, y, _ = progress.seen
        if math.isnan(x):
            return waited, progress.lives or 0
        place = int(x // settings.cell_pixels), int(y // settings.cell_pixels)
        if place != key[2:4]:
            return waited, progress.lives or 0, *place
        left, top = (max(0, int(middle - self._size)) for middle in (x, y))
        around = grey[top : top + int(2 * self._size), left : left + int(2 * self._size)]
        return waited, progress.lives or 0, *place, zlib.crc32(around.tobytes()) % settings.looks

    def _cell(self, key: tuple[int, ...], trajectory: Trajectory, steps: int, score: float) -> Cell:
        progress = self._reward.progress(0)
        cell = Cell(self._game.snapshot(), progress.copy(), trajectory, steps, score, key)
        if not math.isnan(progress.seen.x):
            target = self._route.course.positions[min(progress.cursor, len(self._route) - 1)]
            distance = math.dist(target.tolist(), progress.seen[2:4]) / self._size
            cell.distance = min(self._settings.far, distance)
        return cell
