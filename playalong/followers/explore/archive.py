"""The cells that a search has reached, and which of them to try next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playalong.followers.explore.settings import ArchiveSettings
from playalong.games.snapshots import Snapshot
from playalong.routes.progress import Progress


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """Actions since reset, and the route's cursor after each. A chain, so that pasts are shared."""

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
    progress: Progress
    trajectory: Trajectory | None
    steps: int = 0
    score: float = 0.0  # the game's own
    key: tuple[int, ...] = ()  # a checkpoint keeps one cell for each
    distance: float = 0.0  # from the next checkpoint, in avatar sizes
    tries: float = 0.0


class Archive:
    """A bounded number of cells for each of the last checkpoints reached."""

    def __init__(self, rng: np.random.Generator, by_score: bool, settings: ArchiveSettings) -> None:
        self._rng, self._by_score, self._settings = rng, by_score, settings
        self._levels: dict[int, dict[tuple[int, ...], Cell]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._levels.values()))

    @property
    def frontier(self) -> int:
        return max(self._levels)

    def rank(self, cell: Cell) -> tuple[float, ...]:
        score = cell.score if self._by_score else 0
        return cell.progress.cursor, score, cell.progress.lives or 0, -cell.steps

    def furthest(self) -> Cell:
        return max(self._levels[self.frontier].values(), key=self.rank)

    def clear(self) -> None:
        self._levels.clear()

    def add(self, cell: Cell) -> None:
        if (cursor := cell.progress.cursor) not in self._levels:
            self._levels[cursor] = {}
            if len(self._levels) > self._settings.checkpoints_kept:
                del self._levels[min(self._levels)]
        level = self._levels.get(cursor, {})
        if known := level.get(cell.key):
            takeover = self._settings.takeover * known.tries
            if self.rank(cell) <= self.rank(known) and self._rng.random() > takeover:
                return
            cell.tries += known.tries / 2
        level[cell.key] = cell
        if len(level) > self._settings.cells_per_checkpoint:
            del level[max(level, key=lambda key: self._staleness(level[key]))]

    def choose(self, spread: float) -> Cell:
        """A little-tried cell, about `spread` checkpoints behind the furthest."""
        levels = sorted(self._levels, reverse=True)
        level = levels[min(self._rng.geometric(1 / spread), len(levels)) - 1]
        cells = list(self._levels[level].values())
        lives, scores, tries, distances = np.array(
            [(p.progress.lives or 0, p.score, p.tries, p.distance) for p in cells]
        ).T
        weights = (
            self._settings.life_weight ** (lives - lives.max()) / (1 + tries) ** 2 / (1 + distances)
        )
        if self._by_score:
            weights[scores == scores.max()] *= self._settings.score_weight
        return cells[self._rng.choice(len(cells), p=weights / weights.sum())]

    def _staleness(self, cell: Cell) -> float:
        waited = cell.progress.steps_since_checkpoint / self._settings.stale_steps
        return cell.tries + waited + cell.distance / self._settings.stale_distance
