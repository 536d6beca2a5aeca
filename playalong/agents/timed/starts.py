"""Where episodes begin: just before the stretches of the demonstration that the agent fails."""

import math
from typing import NamedTuple

import numpy as np

from playalong.agents.timed.settings import PracticeSettings
from playalong.games.adapter import Game
from playalong.games.snapshots import Snapshot
from playalong.timing.clock import Clock, Timing
from playalong.timing.reference import replay

_DRAWN_AT_ONCE = 64


class Start(NamedTuple):
    snapshot: Snapshot
    timing: Timing
    is_clean: bool = True  # whether it has had no setback, which may have doomed it


class Starts:
    """Snapshots in each stretch, and how often the agent fails there.

    The demonstration's own snapshots lie exactly on its path. So most starts are the agent's, which
    have the drift that builds up over minutes.
    """

    def __init__(
        self,
        clock: Clock,
        exact: Game,
        seed: int,
        rng: np.random.Generator,
        settings: PracticeSettings,
    ) -> None:
        self._rng, self._settings = rng, settings
        reference, skip = clock.timetable.reference, clock.timetable.skip
        self._frames = settings.stretch * skip
        count = math.ceil(len(reference) / self._frames)
        self._shown: list[list[Start]] = [[] for _ in range(count)]
        self._own: list[list[Start]] = [[] for _ in range(count)]
        for frame, _ in enumerate(replay(exact, reference.actions[:-1].tolist(), seed)):
            # A frame more than a step apart, so that the agent's steps fall in every phase.
            if frame % (skip + 1) == 0:
                self._shown[frame // self._frames].append(Start(exact.snapshot(), clock.at(frame)))
        self._tries, self._failures = np.ones(count), np.full(count, settings.first_failure_rate)
        self._chosen: list[int] = []

    @property
    def failure_rates(self) -> np.ndarray:
        return self._failures / self._tries

    def add(self, start: Start) -> None:
        own = self._own[start.timing.frame // self._frames]
        own.append(start)
        del own[: -self._settings.kept]

    def note(self, first: int, last: int, failed: bool) -> None:
        """Count an episode that kept time from one frame to another."""
        tried = slice(first // self._frames, last // self._frames + 1)
        memory = self._settings.memory
        self._tries[tried] = self._tries[tried] * memory + 1
        self._failures[tried] *= memory
        self._failures[last // self._frames] += failed

    def note_setback(self, frame: int) -> None:
        """A theft ends no episode, but it may cost the game minutes later."""
        self._failures[frame // self._frames] += self._settings.setback_share

    def choose(self) -> Start:
        settings, rng = self._settings, self._rng
        if not self._chosen:
            weights = np.minimum(self.failure_rates, settings.highest_rate) + 1e-9
            weights = weights / weights.sum() + settings.even_share / len(weights)
            troubles = rng.choice(len(weights), _DRAWN_AT_ONCE, p=weights / weights.sum())
            run_ups = rng.integers(*settings.run_up, _DRAWN_AT_ONCE)
            self._chosen = np.maximum(troubles - run_ups, 0).tolist()
        stretch = self._chosen.pop()
        own = self._own[stretch] if rng.random() < settings.own_share else []
        starts = own or self._shown[stretch] or self._shown[0]
        return starts[rng.integers(len(starts))]
