"""A beam search that stays as near to the clip as it can, and goes back when it falls away.

When the best state's cost rises and stays up, the last stretch is searched again, from further and
further back. The larger the rise, the longer that goes on. A thinned clip then waits for the run
to catch up. Failing that, the loss is accepted.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from playalong.core.workers import Pipe
from playalong.followers.render.loose.cost import Target
from playalong.followers.render.loose.goals import Goals, strided
from playalong.followers.render.loose.rollouts import Job, Parent, Rollouts, fittest
from playalong.followers.render.meter import Meter
from playalong.followers.render.optics.camera import Camera, pooled
from playalong.followers.render.take import Trail
from playalong.games.emulator import Snapshot


class State(NamedTuple):
    snapshot: Snapshot
    trail: Trail
    held: int
    debt: float = 0.0
    costs: tuple[float, ...] = ()
    """At its last few pictures."""
    before: Snapshot | None = None
    lives: int = 0
    """Or -1 once the game is over."""


@dataclass(frozen=True)
class WorkerPool:
    """This process's rollouts, and the lines to any others'."""

    rollouts: Rollouts
    pipes: list[Pipe]
    meter: Meter
    random: Random


class Beam:
    """`starts` show the first of `looks`. Call `advance` until it is false."""

    def __init__(
        self,
        pool: WorkerPool,
        camera: Camera,
        starts: list[State],
        looks: Iterable[np.ndarray],
        guide: bytes = b"",
    ) -> None:
        self._pool, self._camera, self._guide = pool, camera, guide
        self._settings = settings = pool.rollouts.settings
        stride = math.ceil(settings.least_gap / camera.rate)
        self._gap = stride * camera.rate
        rows, tolerance = pool.rollouts.lens.size[1], pool.rollouts.cost.tolerance
        self._goals = Goals(rows, self._gap, tolerance, settings)
        self._coming: Iterator[Target] = self._goals.added_to(strided(looks, stride))
        self._targets, self._layers = {0: next(self._coming)}, {0: starts}
        self._spans: list[int] = []
        self._grace = max(2, math.ceil(settings.grace_frames / self._gap))
        self._usual, self._lives = 0.0, 0
        self.passed = 1
        """Pictures."""
        self.losses = 0
        """Goals given up."""

    @property
    def best(self) -> State:
        return self._layers[len(self._spans)][0]

    @property
    def is_in_step(self) -> bool:
        costs = self.best.costs
        return len(costs) == self._grace and max(costs) < self._settings.in_step

    def parts(self) -> list[bytes]:
        """For each picture, the frames since the one before. The first is its start's trail."""
        first, *rest = self.best.trail.unwound()
        return [first] + [
            played[len(played) * part // span : len(played) * (part + 1) // span]
            for played, span in zip(rest, self._spans, strict=True)
            for part in range(span)
        ]

    def screen(self) -> np.ndarray:
        """The best state's, as the camera sees it."""
        emulator, best = self._pool.rollouts.emulator, self.best
        assert best.before is not None
        emulator.restore(best.before)
        screens = []
        for left, action in zip(
            range(len(best.trail.played), 0, -1), best.trail.played, strict=True
        ):
            emulator.step(action)
            if left <= 2:
                screens.append(emulator.screen())
        return pooled(self._camera.pooling, screens[0], screens[-1])

    def advance(self, pictures_left: int | None = None) -> bool:
        """Pass the next target. Without `pictures_left`, spend the least and repair nothing."""
        if (target := next(self._coming, None)) is None:
            return False
        settings, (fewest, most) = self._settings, self._settings.tries
        self._spans.append(target.span)
        number, tries = len(self._spans), fewest
        self._targets[number] = target
        self.passed += target.span
        if pictures_left is not None:
            frames = max(self._gap * self._grace, pictures_left * self._camera.rate)
            affordable = settings.first_share * self._pool.meter.frames_left() / frames
            tries = int(min(most, max(fewest, affordable)))
        self._layers[number] = self._expanded(self._layers[number - 1], number, tries, 0.0)
        if pictures_left is not None:
            self._keep_up(number, tries, pictures_left)
        if self.is_in_step or self.best.lives > self._lives:
            self._lives = max(0, self.best.lives)
        oldest = number - math.ceil(max(settings.depths) / self._gap) - 1
        self._layers.pop(oldest, None), self._targets.pop(oldest, None)
        return True

    def _keep_up(self, number: int, tries: int, pictures_left: int) -> None:
        settings, meter = self._settings, self._pool.meter
        least, share = settings.rise
        bar, began = self._usual + max(least, share * self._usual), meter.frames
        is_last = pictures_left <= self._spans[-1]

        def level() -> float:
            return self.best.costs[-1] if is_last else min(self.best.costs)

        if level() <= bar:
            self._usual += (level() - self._usual) * self._gap / max(settings.depths) * 4
            self._usual = max(0.0, self._usual)
            return
        # Near the clip's end there is less to save the budget for.
        share = max(
            settings.repair_share, self._gap * 4 / max(1, pictures_left * self._camera.rate)
        )
        allowance, attempt = min(1.0, share) * meter.frames_left(), 0
        while level() > bar and not meter.is_spent():
            gravity = min(1.0, (level() - self._usual) / (settings.goal_cost + self._usual)) ** 2
            if meter.frames - began >= gravity * allowance or attempt >= gravity * settings.repairs:
                if not self._camera.gaps:  # a thinned clip's timing cannot be kept anyway
                    self._overtime(number, tries, gravity * settings.overtime_frames)
                self._give_up(number)
                break
            self._try_again(number, settings.depths[attempt % len(settings.depths)], tries)
            attempt += 1
        else:
            return
        cost = self._pool.rollouts.cost
        self._usual = min(
            level(), cost(self._pool.rollouts.lens.of_game(self.screen()), self._targets[number])
        )

    def _overtime(self, number: int, tries: int, frames: float) -> None:
        """Hold the clip still and play on. That is kept if it halves the rise in cost."""
        settings, states = self._settings, self._layers[number]
        enough = (self.best.costs[-1] + self._usual) / 2
        for _ in range(round(frames / self._gap)):
            if self._pool.meter.is_spent():
                return
            before = {id(state.trail): state.before for state in states}
            later = self._expanded(states, number, max(settings.tries[0], tries // 2), 0.0)
            states = [
                state._replace(trail=state.trail.joined(), before=before[id(state.trail.before)])
                for state in later
            ]
            if states[0].costs[-1] < enough:
                self._layers[number] = states
                return

    def _give_up(self, number: int) -> None:
        look, target = self._pool.rollouts.lens.of_game(self.screen()), self._targets[number]
        self.losses += any(goal.missed(look) > 0.5 for goal in target.goals)
        self._goals.settle(target, look)
        self._lives = max(0, self.best.lives)

    def _try_again(self, number: int, frames_back: int, tries: int) -> None:
        first = max(
            min(self._layers), number - self._grace - math.ceil(frames_back / self._gap) + 2
        )
        layers = {first: self._layers[first]}
        for later in range(first + 1, number + 1):
            if self._pool.meter.is_spent():
                return
            heat = self._settings.temperature if later < number else 0.0
            layers[later] = self._expanded(layers[later - 1], later, tries, heat)
        if layers[number][0].debt < self.best.debt:
            self._layers.update(layers)

    def _expanded(self, states: list[State], number: int, tries: int, heat: float) -> list[State]:
        pool, target, camera = self._pool, self._targets[number], self._camera
        parents = [Parent(state.snapshot, state.held, state.debt) for state in states]
        gap, workers = target.span * camera.rate, 1 + len(pool.pipes)
        guide = self._guide[round((number - 1) * self._gap) :][: round(gap)]
        guide += guide[-1:] * (-len(guide) % pool.rollouts.step)
        shares = [parents[worker % len(parents) :: workers] for worker in range(workers)]
        common = (target, gap, camera.pooling, tries // workers)
        jobs = [
            Job(share, *common, pool.random.getrandbits(32), self._lives, guide) for share in shares
        ]
        for pipe, job in zip(pool.pipes, jobs[1:], strict=True):
            pipe.send(job)
        children = [
            child._replace(parent=child.parent * workers) for child in pool.rollouts.run(jobs[0])
        ]
        for worker, pipe in enumerate(pool.pipes, 1):
            theirs = pool.meter.receive(pipe)
            children += [
                c._replace(parent=c.parent * workers + worker % len(parents)) for c in theirs
            ]
        children.sort(key=lambda child: child.debt + heat * pool.random.expovariate(1))
        return [
            State(
                child.snapshot,
                Trail(states[child.parent].trail, child.played),
                child.played[-1],
                child.debt,
                (*states[child.parent].costs, child.cost)[-self._grace :],
                states[child.parent].snapshot,
                child.lives,
            )
            for child in fittest(children, self._settings)
        ]
