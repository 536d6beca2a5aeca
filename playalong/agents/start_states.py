"""Where training episodes begin: just before the stretches that hold the agent back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaincc

from playalong.agents.cues import Memory
from playalong.agents.tuning import CurriculumSettings
from playalong.games.snapshots import Snapshot
from playalong.routes.progress import Progress


@dataclass(frozen=True)
class Start:
    """A snapshot, with all that is needed to go on from it."""

    snapshot: Snapshot
    progress: Progress
    memory: Memory

    def with_time_left(self, patience: int) -> Self:
        """It may follow a long wait, and an episode must not begin already stalled."""
        waited = self.progress.steps_since_checkpoint % (1 + patience // 2)
        return replace(self, progress=replace(self.progress, steps_since_checkpoint=waited))


class StartStates:
    """Keeps snapshots that the agent or the search went on from, and failure rates."""

    def __init__(
        self,
        checkpoints: int,
        rng: np.random.Generator,
        settings: CurriculumSettings = CurriculumSettings(),
    ) -> None:
        self.rng, self.settings = rng, settings
        self.lives = 1  # that a game begins with
        self._starts: dict[int, list[Start]] = {}
        self._searched: dict[int, list[Start]] = {}
        self._failures = np.append(
            np.full(checkpoints, settings.first_failure_rate), 0
        )  # none past the end
        self._attempts = np.ones(checkpoints + 1)

    @property
    def furthest(self) -> int:
        return max(self._starts, default=0)

    def add(self, start: Start) -> None:
        starts = self._starts.setdefault(start.progress.cursor, [])
        if len(starts) < self.settings.starts_per_checkpoint:
            starts.append(start)
        else:
            starts[self.rng.integers(len(starts))] = start

    def add_searched(self, start: Start) -> None:
        """Keep for good a moment of the search's run, which may be in the middle of a wait."""
        self._searched.setdefault(start.progress.cursor, []).append(start)

    def note_episode(self, first: int, last: int, failed: bool) -> None:
        tried = slice(min(first, last), last + failed)  # a respawn can lead back
        self._attempts[tried] = self._attempts[tried] * self.settings.memory + 1
        self._failures[tried] *= self.settings.memory
        self._failures[last] += failed

    def survival(self) -> np.ndarray:
        """The estimated chance of getting as far as each checkpoint without a failure."""
        return np.concatenate([[1], np.cumprod(1 - self._failures / self._attempts)[:-1]])

    def reach(self) -> np.ndarray:
        """The estimated chance of reaching each checkpoint before the lives run out.

        Deaths are taken to be Poisson. The result is at least the square root of `survival`, so
        that several obstacles are practised at once.
        """
        survival, lives = self.survival(), min(self.lives, self.settings.most_lives)
        return np.maximum(survival**0.5, gammaincc(lives, -np.log(survival + 1e-300)))

    def failure_rates(self) -> np.ndarray:
        """Zero for a checkpoint that has hardly been tried."""
        is_known = self._attempts > self.settings.fair_trial
        return np.where(is_known, self._failures / self._attempts, 0)

    def choose(self) -> Start | None:
        """A snapshot to start from, or None for the game's true start."""
        if not self._starts:
            return None
        known = slice(0, self.furthest + self.settings.run_up)
        weights = (self.reach() * self._failures / self._attempts)[known] + 1e-9
        if self._searched:
            weights[max(self._searched) :] *= self.settings.unsearched_weight
        trouble = self.rng.choice(len(weights), p=weights / weights.sum())
        searched = self._searched.get(trouble, []) + self._searched.get(trouble - 1, [])
        rate = self._failures[trouble] / self._attempts[trouble]
        if searched and self.rng.random() < self.settings.searched_share * rate:
            return searched[self.rng.integers(len(searched))]
        wanted = trouble - self.rng.integers(self.settings.run_up)
        level = next((at for at in range(wanted, 0, -1) if at in self._starts), None)
        if level is None:
            return None
        return self._starts[level][self.rng.integers(len(self._starts[level]))]
