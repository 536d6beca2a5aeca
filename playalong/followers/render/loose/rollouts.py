"""One worker's tries at a picture: random play at first, then edits of whatever came closest."""

import bisect
import math
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from playalong.core.workers import Pipe
from playalong.followers.render.loose.cost import Cost, Target
from playalong.followers.render.loose.settings import BeamSettings
from playalong.followers.render.meter import serve_metered
from playalong.followers.render.opening import state_key
from playalong.followers.render.optics.camera import pooled
from playalong.followers.render.optics.lens import Lens
from playalong.games.emulator import Emulator, Snapshot

_EDIT_SHARE = 0.7  # of the tries, once a quarter are done
_HOLDS = (0.1, 0.5, 0.8)  # a try keeps its action at each step with one of these chances
_DOUBT = 3.0
_OFF_STEP = 0.3  # the cost of a try that whole steps cannot play


class Parent(NamedTuple):
    snapshot: Snapshot
    held: int
    debt: float


class Child(NamedTuple):
    debt: float
    cost: float
    parent: int
    played: bytes
    snapshot: Snapshot
    key: int
    shot: int
    lives: int


@dataclass(frozen=True)
class Job:
    parents: list[Parent]
    """The best first."""
    target: Target
    gap: float
    """The frames that the camera would have let pass."""
    pooling: str
    tries: int
    seed: int
    lives: int
    """Fewer are paid for."""
    guide: bytes = b""
    """A likely way there."""


class Rollouts:
    """Actions change every `step` frames, and, unless `whole_steps`, sometimes between."""

    def __init__(
        self,
        emulator: Emulator,
        lens: Lens,
        cost: Cost,
        step: int,
        whole_steps: bool,
        settings: BeamSettings,
    ) -> None:
        self.emulator, self.lens, self.cost = emulator, lens, cost
        self.step, self.whole_steps, self.settings = step, whole_steps, settings
        buttons = emulator.buttons
        self._neighbours = [
            [other for other, keys in enumerate(buttons) if len(keys ^ own) == 1] or [0]
            for own in buttons
        ]

    def serve(self, _: int, pipe: Pipe) -> None:
        serve_metered(self.emulator, pipe, self.run)

    def run(self, job: Job) -> list[Child]:
        """The best that it found."""
        self._job, self._random = job, Random(job.seed)
        self._costs: dict[int, float] = {}
        self._passed: dict[tuple[int, bytes], Snapshot] = {}
        settings, tried, keys = self.settings, set(), set()
        found: list[Child] = []
        in_step = 0
        for number in range(job.tries):
            proposal = self._proposal(number, found)
            if proposal in tried:
                continue
            tried.add(proposal)
            child = self._played(*proposal)
            if child.key not in keys:
                keys.add(child.key)
                bisect.insort(found, child, key=lambda child: child.debt)
                in_step += child.cost < settings.in_step
            is_easy = found[0].cost < settings.in_step and number >= settings.tries[0] // 2
            if is_easy and (in_step >= settings.alike or number >= job.tries // 2):
                break
        return fittest(found, settings)

    def _proposal(self, number: int, found: list[Child]) -> tuple[int, bytes]:
        job, random = self._job, self._random
        parent = self._ranked(len(job.parents))
        if number < min(len(job.parents), 1 + job.tries // 4):
            return number, job.guide or bytes([job.parents[number].held]) * self._length()
        if number < job.tries // 4 or random.random() > _EDIT_SHARE:
            if job.guide and random.random() < _EDIT_SHARE:
                return parent, self._edited(job.guide)
            return parent, self._random_play(job.parents[parent].held)
        best, kind = found[self._ranked(min(len(found), self.settings.width))], random.random()
        if kind < 0.15:
            return parent, best.played
        return best.parent, (self._retimed if kind < 0.35 else self._edited)(best.played)

    def _ranked(self, count: int) -> int:
        return int(count * self._random.random() ** 2)

    def _length(self) -> int:
        unit = self.step if self.whole_steps else 1
        return max(self.step, unit * math.floor(self._job.gap / unit + self._random.random()))

    def _random_play(self, action: int) -> bytes:
        random, length, played = self._random, self._length(), b""
        hold = random.choice(_HOLDS)
        while len(played) < length:
            if random.random() > hold:
                action = random.randrange(self.emulator.action_count)
            played += bytes([action]) * self.step
        return played[:length]

    def _edited(self, played: bytes) -> bytes:
        random, step = self._random, self.step
        first = random.randrange(0, len(played), step)
        if not self.whole_steps and random.random() < 0.2:  # as a sticky action does
            action = played[first - 1] if first else random.randrange(self.emulator.action_count)
            last = first + random.choice((1, 1, 2, 3))
        else:
            near = self._neighbours[played[first]]
            action = random.choice(near if random.random() < 0.5 else range(len(self._neighbours)))
            last = first + step * random.choice((1, 1, 1, 2, 3, len(played)))
        return (played[:first] + bytes([action]) * (last - first) + played[last:])[: len(played)]

    def _retimed(self, played: bytes) -> bytes:
        random, step = self._random, self.step
        steps = random.choice((1, 1, max(1, round(self._job.gap / step / 2))))
        change = step * steps if self.whole_steps or random.random() < 0.5 else random.randint(1, 3)
        if random.random() < 0.5 and len(played) - change >= step:
            return played[:-change]
        return played + played[-1:] * change if len(played) < 2 * self._job.gap else played

    def _played(self, parent: int, played: bytes) -> Child:
        job, emulator, step = self._job, self.emulator, self.step
        # A restored state draws nothing, so the last two frames are always played.
        first = max(0, len(played) - 2) // step * step
        while first and (parent, played[:first]) not in self._passed:
            first -= step
        emulator.restore(
            self._passed[parent, played[:first]] if first else job.parents[parent].snapshot
        )
        earlier = None
        for time in range(first, len(played)):
            if time > first and time % step == 0:
                self._passed[parent, played[:time]] = emulator.snapshot()
            if time == len(played) - 1 > first and job.pooling != "none":
                earlier = emulator.screen_key(), emulator.screen()
            emulator.step(played[time])
        screen_key = emulator.screen_key()
        shot = hash((screen_key, earlier and earlier[0]))
        if shot not in self._costs:
            screen = emulator.screen()
            seen = pooled(job.pooling, earlier[1], screen) if earlier else screen
            self._costs[shot] = self.cost(self.lens.of_game(seen), job.target)
        cost, settings = self._costs[shot], self.settings
        # Only a run that is in step can be sure that the clip dies here too.
        lives = -1 if emulator.game_over() else emulator.lives()
        cost += max(0, job.lives - lives) * min(settings.death_cost, _DOUBT * cost)
        late = max(0.0, abs(len(played) - job.gap) - 0.99) / job.gap
        is_off_step = played[::step] != played[step - 1 :: step]
        debt = settings.decay * job.parents[parent].debt + cost
        debt += settings.tempo * math.sqrt(late) + _OFF_STEP * is_off_step
        key = state_key(emulator, screen_key)
        return Child(debt, cost, parent, played, emulator.snapshot(), key, shot, lives)


def fittest(children: list[Child], settings: BeamSettings) -> list[Child]:
    """The first of these that fit in the beam, with no state twice."""
    kept: dict[int, Child] = {}
    shots: list[int] = []
    for child in children:
        if child.key not in kept and shots.count(child.shot) < settings.alike:
            kept[child.key] = child
            shots.append(child.shot)
            if len(kept) == settings.width:
                break
    return list(kept.values())
