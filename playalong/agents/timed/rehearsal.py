"""Rehearsal: in a game with no randomness after its start, find a run that works, and keep it.

A demonstration may change action on any frame, and an agent only between its steps. So the trained
policy plays from each of the game's starts, going back after each failure, until it has a run in
whole steps. It repeats those choices for as long as it sees the same pictures.

This is memorising, as in the Brute of Machado et al. (2018). It is of no use under sticky actions.
"""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import cloudpickle
import numpy as np

from playalong.agents.agent import Agent
from playalong.agents.timed.episodes import TimedEpisodes
from playalong.agents.timed.settings import RehearsalSettings
from playalong.agents.tuning import PlaySettings
from playalong.core.progress import Bar
from playalong.games.adapter import Game, TimeStep
from playalong.games.snapshots import Snapshot
from playalong.timing.clock import Timing

_RECENT = 50  # marks


class _Mark(NamedTuple):
    """A place in a run, to go back to."""

    snapshot: Snapshot
    timing: Timing
    choices: dict[int, int]  # those made since the mark before, by `Timing.sight`
    is_last: bool = False
    tries_worth: int = 0  # before putting up with what went wrong here, if anything did


class Rehearsal:
    def __init__(
        self, agent: Agent, game: Game, rng: np.random.Generator, settings: RehearsalSettings
    ) -> None:
        assert isinstance(agent.episodes, TimedEpisodes)
        self._agent, self._timed, self._game = agent, agent.episodes, game
        self._rng, self._settings = rng, settings
        timetable = self._timed.clock.timetable
        self._last, self._clearance = (
            len(timetable.reference) - 1,
            settings.clearance * timetable.skip,
        )
        self._opening_states: set[int] = set()
        self.choices = self._timed.rehearsed = {}
        """By `Timing.sight`."""
        self.steps = 0

    def run(self, is_spent: Callable[[], bool]) -> None:
        for _ in Bar(range(self._settings.resets), desc="Rehearsing", unit="start"):
            self._agent.begin(0, self._game.reset(int(self._rng.integers(2**31))))
            for mark in self._run_from_here(is_spent):
                self.choices.update(mark.choices)
            if is_spent():
                return

    def _run_from_here(self, is_spent: Callable[[], bool]) -> list[_Mark]:
        """Every try branches off the run that has got furthest."""
        self._earlier_states = set(self._opening_states)
        best = [_Mark(self._game.snapshot(), self._timed.timings[0].copy(), {})]
        obstacle = tries = 0
        while not is_spent():
            if (furthest := best[-1].timing.furthest) > obstacle:
                obstacle, tries = furthest + self._clearance, 0
            if tries < best[-1].tries_worth:
                tries += 1
                # Mostly a short way, and the more tries there have been, the further it may be.
                kept = best[: max(1, len(best) - int((2 + tries) ** self._rng.random()))]
                sharpness = np.exp(self._rng.uniform(*np.log(self._settings.sharpness)))
                tried = kept + self._played_on(kept, sharpness, furthest, is_spent)
                best = max(best, tried, key=lambda run: run[-1].timing.furthest)
            elif best[-1].is_last:
                break
            else:
                best += self._played_on(best, 0, 0, is_spent)
        return best

    def _played_on(
        self, run: list[_Mark], sharpness: float, until: int, is_spent: Callable[[], bool]
    ) -> list[_Mark]:
        """To the next failure. The policy has this sharpness until it gets to the frame `until`."""
        self._game.restore(run[-1].snapshot)
        timing = self._timed.timings[0] = run[-1].timing.copy()
        # A wait shows the same picture again and again, and one sight can have only one choice.
        made = ChainMap(
            {k: v for mark in run[-_RECENT:] for k, v in mark.choices.items()}, self.choices
        )
        marks, choices, usual = list[_Mark](), {}, PlaySettings()
        for step in count(1):
            self._agent.play = (
                replace(usual, sharpness=sharpness) if timing.furthest < until else usual
            )
            if (choice := made.get(timing.sight)) is None:
                made[timing.sight] = choices[timing.sight] = choice = self._agent.choose([0])[0]
            time_step = self._agent.take(choice, self._game)
            self._timed.step([0], [choice], [time_step])
            self.steps += 1
            worth, is_last = self._tries_worth(timing, time_step), self._is_last(timing, time_step)
            if worth or is_last or step % self._settings.mark_every == 0:
                marks.append(_Mark(self._game.snapshot(), timing.copy(), choices, is_last, worth))
                choices = {}
            if worth or is_last or (is_spent() and marks):
                break
        return marks

    def _is_last(self, timing: Timing, time_step: TimeStep) -> bool:
        """Whether the game is over, or it is stuck, or it has joined the run from another start."""
        if timing.furthest < self._settings.opening * self._timed.clock.timetable.skip:
            state = hash((cloudpickle.dumps(self._game.snapshot().state), timing.sight))
            if state in self._earlier_states:
                return True
            self._opening_states.add(state)
        return time_step.over or timing.steps_since_checkpoint > self._settings.stalled

    def _tries_worth(self, timing: Timing, time_step: TimeStep) -> int:
        setback, missed, slip = self._settings.tries
        is_early = timing.furthest < self._last - self._clearance
        if is_early and (timing.has_strayed or time_step.over):
            return slip
        return missed if timing.has_failed else setback * timing.has_setback
