"""Where to look next for the cause of a mismatch."""

import heapq
import math
from collections import defaultdict

from playalong.followers.render.exact.tree import Tree
from playalong.followers.render.settings import RenderSettings

_STEP = 4  # frames; depth is counted in these, whatever the camera
_FIRST_EFFORT = 16  # counted as spent already, so that a layer's first move is not free


class Schedule:
    """Shares one repair's effort among layers, which get about 1/depth of it each.

    `trouble` is how many unmatched pictures lie just behind the frontier. Depth is counted from
    the first of them as well as from the frontier.
    """

    def __init__(self, tree: Tree, rate: float, trouble: int, settings: RenderSettings) -> None:
        self.total = 0.0
        self._tree, self._rate, self._settings = tree, rate, settings
        self._last, self._last_matched = tree.frontier - 1, tree.frontier - 1 - trouble
        self._spent: dict[int, float] = defaultdict(float)
        self._spent_near = 0.0
        reach = math.ceil(settings.near_frames / rate)
        numbers = range(max(tree.oldest, self._last_matched - reach), tree.frontier)
        self._near = [n for n in numbers if self._frames_back(n) < settings.near_frames]
        self._queue: list[tuple[float, int]] = []

    def next_layer(self) -> int | None:
        """None if every move has been tried."""
        settings = self._settings
        if self._spent_near <= max(settings.near_share * self.total, settings.patience / 4):
            near = (number for number in self._near if self._tree.layers[number].untried)
            if (number := min(near, key=self._nearness, default=None)) is not None:
                return number
        number = self._most_urgent()
        if number is None:  # an exhausted layer may have gained states since
            self.reconsider_soon()
            number = self._most_urgent()
        return number

    def reconsider_soon(self) -> None:
        """For when layers may have become more urgent."""
        self._queue = []

    def charge(self, number: int | None, effort: float) -> None:
        self.total += effort
        if number is not None:
            self._spent[number] += effort
            self._spent_near += effort * (number in self._near)

    def _most_urgent(self) -> int | None:
        if not self._queue:
            numbers = range(self._tree.oldest, self._tree.frontier)
            self._queue = sorted((self._urgency(number), -number) for number in numbers)
        queue = self._queue
        while queue[0][0] < (urgency := self._urgency(-queue[0][1])):
            heapq.heapreplace(queue, (urgency, queue[0][1]))
        return None if urgency == math.inf else -queue[0][1]

    def _frames_back(self, number: int) -> float:
        return self._rate * min(self._last - number, abs(self._last_matched - number))

    def _nearness(self, number: int) -> float:
        return (self._spent[number] + _FIRST_EFFORT) * (1 + self._frames_back(number) / _STEP) ** 2

    def _urgency(self, number: int) -> float:
        """Lower is sooner: near the failure, with likely moves left, and not yet much searched."""
        # How the clip starts is in doubt for long, so its first layers always count as shallow.
        depth = min(1 + self._frames_back(number) / _STEP, 4 + 2 * abs(number - 1))
        spent = math.log2(self._spent.get(number, 0) + _FIRST_EFFORT)
        left = self._tree.layers[number].bits_left()
        return (left + spent) / 2 + self._settings.depth_weight * math.log2(depth)
