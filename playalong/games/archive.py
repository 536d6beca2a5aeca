"""The archive of Go-Explore (Ecoffet et al., 2021): states to return to, least tried first."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from playalong.games.snapshots import Snapshot


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """Actions since reset, and any route's cursor after each. It is a chain, to share pasts."""

    earlier: "Trajectory | None"
    actions: Sequence[int]
    cursors: Sequence[int]

    def whole(self) -> tuple[list[int], list[int]]:
        links, link = [self], self.earlier
        while link is not None:
            links.append(link)
            link = link.earlier
        links.reverse()
        actions = [int(action) for link in links for action in link.actions]
        return actions, [int(cursor) for link in links for cursor in link.cursors]


@dataclass(eq=False)
class Cell:
    snapshot: Snapshot
    progress: Any = None  # the state of whatever reads the frames, such as a reward
    trajectory: Trajectory | None = None
    steps: int = 0
    score: float = 0.0  # the game's own
    key: tuple[Any, ...] = ()  # a level keeps one cell for each
    distance: float = 0.0  # from where the search is heading
    tries: float = 0.0

    @property
    def lives(self) -> int:
        return getattr(self.progress, "lives", None) or 0

    @property
    def run(self) -> tuple[list[int], list[int]]:
        """The actions that lead here from the reset, and the cursor after each."""
        return self.trajectory.whole() if self.trajectory else ([], [])


Level = TypeVar("Level", int, float)


class Archive(Generic[Level]):
    """Cells by key, in levels that say how far a search has got, such as checkpoints or scores.

    A cell with one more life is `life_weight` times as likely to be chosen.
    """

    def __init__(self, rng: np.random.Generator, life_weight: float = 1.0) -> None:
        self.rng, self._life_weight = rng, life_weight
        self.levels: dict[Level, dict[Hashable, Cell]] = {}

    def __len__(self) -> int:
        return sum(map(len, self.levels.values()))

    @property
    def frontier(self) -> Level:
        return max(self.levels)

    def get(self, level: Level, key: Hashable) -> Cell | None:
        return self.levels.get(level, {}).get(key)

    def put(self, level: Level, cell: Cell) -> None:
        self.levels.setdefault(level, {})[cell.key] = cell

    def choose(
        self, spread: float | None = None, favour: Callable[[list[Cell]], Any] = lambda _: 1.0
    ) -> Cell:
        """A cell from the frontier, or from about `spread` levels behind it.

        Within the level, a cell's weight is its `favour` divided by (1 + its tries) squared.
        """
        levels = sorted(self.levels, reverse=True)
        behind = 0 if spread is None else min(self.rng.geometric(1 / spread), len(levels)) - 1
        cells = list(self.levels[levels[behind]].values())
        lives, tries = np.array([(cell.lives, cell.tries) for cell in cells]).T
        weights = self._life_weight ** (lives - lives.max()) / (1 + tries) ** 2 * favour(cells)
        return cells[self.rng.choice(len(cells), p=weights / weights.sum())]
