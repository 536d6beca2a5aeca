"""The reward for keeping time, and what the policy sees, for any number of episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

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
    ) -> None:
        sight = Sight(featurizer, timetable.palette, settings.timing.sight)
        self.clock = Clock(timetable, sight, settings.timing.clock)
        self.observer = Hints(self.clock, actions, settings.hints)
        self.checkpoints = int(timetable.cursors[-1])
        self.timings: dict[int, Timing] = {}
        self._actions, self._settings = actions, settings.reward

    def begin(self, episode: int, time_step: TimeStep) -> None:
        self.timings[episode] = self.clock.begin(time_step)

    def step(
        self, episodes: Sequence[int], choices: Sequence[Any], time_steps: Sequence[TimeStep]
    ) -> list[float]:
        timings, settings = [self.timings[episode] for episode in episodes], self._settings
        for timing, choice in zip(timings, choices, strict=True):
            timing.action = self._actions[choice]
        self.clock.step(timings, time_steps)
        facts = [(each.distance, each.has_setback, each.has_failed) for each in timings]
        distances, setbacks, failures = np.array(facts).T
        far = -np.expm1(-np.square(distances / settings.near))
        return (
            -settings.distance_cost * far - settings.setback_cost * setbacks - failures
        ).tolist()

    def observe(self, episodes: Sequence[int]) -> dict[str, np.ndarray]:
        return self.observer.observe([self.timings[episode] for episode in episodes])

    def progress(self, episode: int) -> Timing:
        return self.timings[episode]

    def pay_at_end(self, episode: int) -> float:
        return 0.0
