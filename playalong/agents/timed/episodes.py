"""The reward for keeping time, and what the policy sees, for any number of episodes."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from playalong.agents.timed.hints import Hints
from playalong.agents.timed.settings import TimedSettings
from playalong.featurizers.base import Featurizer
from playalong.games.adapter import TimeStep
from playalong.timing.clock import Clock, Timing
from playalong.timing.sight import Sight
from playalong.timing.timetable import Timetable


class TimedEpisodes:
    """As `Episodes`, with the demonstration's clock in place of the route's checkpoints.

    With d the distance from the demonstration at the same frame, a step's reward is
    -distance_cost * (1 - exp(-(d / near)^2)). A failure costs 1 more.
    """

    needs_pictures = True

    def __init__(
        self,
        timetable: Timetable,
        featurizer: Featurizer,
        actions: Sequence[int],
        settings: TimedSettings,
        rehearsed: dict[int, int] | None = None,
    ) -> None:
        sight = Sight(featurizer, timetable.palette, settings.timing.sight)
        self.clock = Clock(timetable, sight, settings.timing.clock)
        self.observer = Hints(self.clock, actions, settings.hints)
        self.checkpoints = int(timetable.cursors[-1])
        self.timings: dict[int, Timing] = {}
        self._actions, self._settings = actions, settings.reward
        self._wandering, self._astray = settings.wandering, settings.timing.clock.astray
        self.rehearsed = rehearsed

    def begin(self, episode: int, time_step: TimeStep) -> None:
        self.timings[episode] = self.clock.begin(time_step)
        self._note_sights([self.timings[episode]], [time_step])

    def step(
        self, episodes: Sequence[int], choices: Sequence[Any], time_steps: Sequence[TimeStep]
    ) -> list[float]:
        timings, settings = [self.timings[episode] for episode in episodes], self._settings
        for timing, choice in zip(timings, choices, strict=True):
            timing.action = self._actions[choice]
        gaps = [timing.gap for timing in timings]
        self.clock.step(timings, time_steps)
        for timing, gap in zip(timings, gaps, strict=True):
            if timing.has_strayed or timing.wandering is not None:
                self._wander(timing, gap)
        self._note_sights(timings, time_steps)
        facts = [(each.distance, each.has_setback, each.has_failed) for each in timings]
        distances, setbacks, failures = np.array(facts).T
        far = -np.expm1(-np.square(distances / settings.near))
        return (
            -settings.distance_cost * far - settings.setback_cost * setbacks - failures
        ).tolist()

    def observe(self, episodes: Sequence[int]) -> dict[str, np.ndarray]:
        timings = [self.timings[episode] for episode in episodes]
        rehearsed = self.rehearsed or {}
        forced = [rehearsed.get(each.sight, each.wandering) for each in timings]
        return self.observer.observe(timings, forced)

    def _wander(self, timing: Timing, earlier_gap: float) -> None:
        """The demonstration shows no way out of a pit. So run and tumble, as a bacterium does."""
        is_lost = timing.steps_since_checkpoint > self._wandering.stalled
        is_astray = timing.has_strayed or timing.steps_astray
        if not (is_lost and is_astray and timing.gap > self._astray):
            timing.wandering = None
        elif timing.has_strayed and timing.gap > earlier_gap - self._wandering.gain:
            timing.wandering = int(torch.randint(len(self._actions), ()))

    def _note_sights(self, timings: Sequence[Timing], time_steps: Sequence[TimeStep]) -> None:
        if self.rehearsed is not None:
            for timing, time_step in zip(timings, time_steps, strict=True):
                when = hash((timing.frame, timing.steps_since_checkpoint)) % 2**32
                timing.sight = zlib.crc32(time_step.picture.tobytes(), when)

    def progress(self, episode: int) -> Timing:
        return self.timings[episode]

    def pay_at_end(self, episode: int) -> float:
        return 0.0
