"""One worker's Go-Explore from a score of the clip to a later one, by play that loses no life."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

from playalong.core.workers import Pipe
from playalong.followers.render.meter import serve_metered
from playalong.followers.render.scoring.milestones import Milestones
from playalong.followers.render.scoring.settings import ScoringSettings
from playalong.games.emulator import Emulator, Snapshot

_HOLDS = (0.3, 0.7, 0.9)  # a rollout keeps its action at each step with one of these chances


class Foothold(NamedTuple):
    """A state of the game, and how far along the milestones it is."""

    snapshot: Snapshot
    actions: bytes = b""
    """One for each frame since the reset."""
    milestone: int = 0
    line: int = 0
    """The key of the last score line that it held steadily."""
    unseen: int = 0
    """The number of score lines since its milestone that the clip does not show."""


class Scout:
    def __init__(
        self, emulator: Emulator, milestones: Milestones, step: int, settings: ScoringSettings
    ) -> None:
        self._emulator, self._milestones = emulator, milestones
        self._step, self._settings = step, settings
        self._needed = Counter[int]()  # how often a way has passed each number of unseen lines

    def along(self, actions: bytes) -> list[Foothold]:
        """The reset, and then each milestone that a run reaches."""
        self._emulator.reset()
        found, step = [Foothold(self._emulator.snapshot())], self._step
        steps = (actions[end - step : end] for end in range(step, len(actions) + 1, step))
        for state in self._played(found[0], steps):
            if state.milestone > found[-1].milestone:
                found.append(state)
        return found

    def serve(self, _: int, pipe: Pipe) -> None:
        serve_metered(self._emulator, pipe, lambda job: self.turn(*job))

    def turn(self, start: Foothold | None, seed: int) -> list[Foothold]:
        """Search for a while from `start`, or else from the last. Returns later milestones."""
        if start is not None:
            self._start, self._visits = start, Counter[tuple[int, int]]()
            self._archive = {self._cell(start): start}
        random, until = Random(seed), self._emulator.frames + self._settings.turn
        found: list[Foothold] = []
        while self._emulator.frames < until:
            found += self._rollout(random)
        return found

    def _cell(self, state: Foothold) -> tuple[int, int]:
        return state.unseen, len(state.actions) // self._settings.cell_frames

    def _rollout(self, random: Random) -> Iterator[Foothold]:
        emulator, settings, archive = self._emulator, self._settings, self._archive
        # An unseen line may be a point on the way to the clip's next score, or a point against.
        # So half of the rollouts go by which has been of use so far.
        goes_by_use = self._needed and random.random() < 0.5
        worth = [
            (self._needed[cell[0]] if goes_by_use else 1) / (1 + self._visits[cell]) ** 2
            for cell in archive
        ]
        (cell,) = random.choices(list(archive), worth)
        self._visits[cell] += 1
        emulator.restore((start := archive[cell]).snapshot)
        steps = islice(self._random_steps(random), settings.rollout_frames // self._step)
        lives, last = emulator.lives(), len(self._milestones.samples) - 1
        for state in self._played(start, steps):
            is_dead = emulator.game_over() or emulator.lives() < lives
            if (is_dead and state.milestone < last) or state.unseen > settings.most_unseen:
                return
            if state.milestone > self._start.milestone:
                self._needed.update(range(1 + start.unseen))
                yield state
                return
            archive[self._cell(state)] = state

    def _random_steps(self, random: Random) -> Iterator[bytes]:
        hold = random.choice(_HOLDS)
        while True:
            step = bytes([random.randrange(self._emulator.action_count)]) * self._step
            yield step
            while random.random() < hold:
                yield step

    def _played(self, start: Foothold, steps: Iterable[bytes]) -> Iterator[Foothold]:
        """Play on from `start`, pausing at each cell, at each new score, and at the game's end."""
        emulator, settings = self._emulator, self._settings
        _, actions, milestone, line, unseen = start
        latest, since = line, len(actions)
        for step in steps:
            for action in step:
                emulator.step(action)
            actions, is_over = actions + step, emulator.game_over()
            shown, alike = self._milestones.shown_by(emulator.screen())
            if shown != latest:
                latest, since = shown, len(actions)
            is_steady = is_over or len(actions) - since >= settings.steady_frames
            if is_new := is_steady and shown not in (0, line):
                line, later = shown, [each for each in alike if each >= milestone]
                milestone, unseen = (later[0], 0) if later else (milestone, unseen + 1)
            if is_new or is_over or len(actions) % settings.cell_frames < len(step):
                yield Foothold(emulator.snapshot(), actions, milestone, line, unseen)
            if is_over:
                return
