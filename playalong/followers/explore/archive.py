"""Which cells a search along a route keeps, and which of them it prefers."""

import numpy as np

from playalong.followers.explore.settings import ArchiveSettings
from playalong.games.archive import Archive, Cell


class RouteArchive(Archive[int]):
    """A bounded number of cells for each of the last checkpoints reached."""

    def __init__(self, rng: np.random.Generator, by_score: bool, settings: ArchiveSettings) -> None:
        super().__init__(rng, settings.life_weight)
        self._by_score, self._settings = by_score, settings

    def rank(self, cell: Cell) -> tuple[float, ...]:
        return cell.progress.cursor, cell.score if self._by_score else 0, cell.lives, -cell.steps

    def furthest(self) -> Cell:
        return max(self.levels[self.frontier].values(), key=self.rank)

    def add(self, cell: Cell) -> None:
        if (cursor := cell.progress.cursor) not in self.levels:
            self.levels[cursor] = {}
            if len(self.levels) > self._settings.checkpoints_kept:
                del self.levels[min(self.levels)]
        level = self.levels.get(cursor, {})
        if known := level.get(cell.key):
            takeover = self._settings.takeover * known.tries
            if self.rank(cell) <= self.rank(known) and self.rng.random() > takeover:
                return
            cell.tries += known.tries / 2
        level[cell.key] = cell
        if len(level) > self._settings.cells_per_checkpoint:
            del level[max(level, key=lambda key: self._staleness(level[key]))]

    def start(self, spread: float) -> Cell:
        """A little-tried cell near its next checkpoint, about `spread` behind the furthest."""
        return self.choose(spread, self._favour)

    def _favour(self, cells: list[Cell]) -> np.ndarray:
        scores, distances = np.array([(cell.score, cell.distance) for cell in cells]).T
        is_best = self._by_score & (scores == scores.max())
        return np.where(is_best, self._settings.score_weight, 1) / (1 + distances)

    def _staleness(self, cell: Cell) -> float:
        waited = cell.progress.steps_since_checkpoint / self._settings.stale_steps
        return cell.tries + waited + cell.distance / self._settings.stale_distance
