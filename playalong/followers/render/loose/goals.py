"""Reading a clip's goals: the changes that last."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from playalong.followers.render.loose.cost import Goal, Target
from playalong.followers.render.loose.settings import BeamSettings

_MOST_RESTLESS = 0.04  # of the picture. More is scrolling, which must be followed.
_JOINED = np.ones((5, 9), np.uint8)  # the digits of one score
_BESIDE = np.ones((5, 49), np.uint8)  # and those that it may yet have


def strided(looks: Iterable[np.ndarray], stride: int) -> Iterator[Target]:
    """The first look, every `stride`th, and the last."""
    number = taken = 0
    for number, look in enumerate(looks):
        if number % stride == 0:
            yield Target(look, number - taken)
            taken = number
    if number > taken:
        yield Target(look, number - taken)


class Goals:
    """Gives targets their goals. `rows` is the luma's height, and `gap` the frames between them."""

    def __init__(self, rows: int, gap: float, tolerance: float, settings: BeamSettings) -> None:
        self._rows, self._tolerance, self._settings = rows, tolerance, settings
        self._ahead = max(2, math.ceil(settings.still_frames / gap))
        self._lifetime = max(self._ahead, math.ceil(settings.goal_frames / gap))
        self._pursued: list[tuple[int, Goal]] = []
        self._settled: np.ndarray | None = None
        self._forgiven: np.ndarray = np.zeros((0, 0), np.uint8)

    def added_to(self, targets: Iterable[Target]) -> Iterator[Target]:
        coming: deque[Target] = deque()
        for target in targets:
            coming.append(target)
            if len(coming) > self._ahead:
                yield self._with_goals(coming)
        while coming:
            yield self._with_goals(coming)

    def settle(self, target: Target, look: np.ndarray) -> None:
        """Stop pursuing the goals that `look` misses, and expect less of their places."""
        missed = np.zeros_like(self._forgiven)
        for goal in target.goals:
            if goal.missed(look) > 0.5 and len(goal.pixels) < missed.size / 20:
                missed.flat[goal.pixels] = 1
        self._forgiven |= cv2.dilate(missed, _BESIDE)

    def _with_goals(self, coming: deque[Target]) -> Target:
        target = coming.popleft()
        luma = target.look[: self._rows]
        if self._settled is None:
            self._settled, self._forgiven = luma.copy(), np.zeros_like(luma)
            self._unrest = np.zeros(target.look.shape, np.float32)
        rate, share = self._settings.restless
        if coming:
            changes = cv2.absdiff(target.look, coming[0].look) > max(8, self._tolerance / 2)
            cv2.accumulateWeighted(changes.astype(np.float32), self._unrest, rate)
        restless = cv2.dilate(cv2.inRange(self._unrest, share, 1), None)  # type: ignore[call-overload]
        if 0 < cv2.countNonZero(restless) < _MOST_RESTLESS * restless.size:
            target = replace(target, ignored=restless)
        moves = np.zeros_like(luma)
        for later in coming:
            moves = cv2.max(moves, cv2.absdiff(luma, later.look[: self._rows]))
        still = moves <= self._tolerance
        change = cv2.absdiff(luma, self._settled) * still
        self._pursued = [
            (age + 1, goal)
            for age, goal in self._pursued
            if age < self._lifetime and goal.missed(luma) < 0.5
        ]
        if coming:  # with nothing after it, every sprite would seem to have come to stay
            self._pursued += [(0, goal) for goal in self._found(luma, change)]
        np.copyto(self._settled, luma, where=still)
        return replace(target, goals=tuple(self._weighted(goal) for _, goal in self._pursued))

    def _found(self, luma: np.ndarray, change: np.ndarray) -> Iterator[Goal]:
        changed = (change > max(24, 2 * self._tolerance)).astype(np.uint8)
        count, labels = cv2.connectedComponents(cv2.dilate(changed, _JOINED))
        places = np.flatnonzero(changed)
        for label in range(1, count):
            pixels = places[labels.take(places) == label]
            if len(pixels) >= self._settings.goal_pixels:
                yield Goal(pixels, luma.take(pixels), change.take(pixels) // 2)

    def _weighted(self, goal: Goal) -> Goal:
        is_forgiven = self._forgiven.take(goal.pixels).mean() > 0.5
        return replace(goal, weight=self._settings.forgiven) if is_forgiven else goal
