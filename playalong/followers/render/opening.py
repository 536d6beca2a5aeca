"""Every instant at which a clip may start: the idle game's, or those along an earlier run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random

import numpy as np

from playalong.followers.render.optics.lens import Lens, mismatch
from playalong.followers.render.settings import RenderSettings
from playalong.games.emulator import Emulator, Snapshot

_CLEARLY_BETTER = 0.6  # of the best idle instant's cost


@dataclass(frozen=True)
class Instant:
    played: bytes
    """An action for each frame since the reset."""
    snapshot: Snapshot
    key: int
    state_key: bytes
    screen: np.ndarray
    screen_key: int
    before: "Instant | None" = None
    """A frame earlier."""

    @property
    def held(self) -> int:
        return self.played[-1] if self.played else 0


class OpeningLooks:
    """What the idle game shows in its first moments, score and lives included."""

    def __init__(self, lens: Lens, screens: Iterable[np.ndarray]) -> None:
        self._lens, self._looks = lens, np.array([lens.of_game(screen) for screen in screens])
        self._range = self._looks.min(axis=0), self._looks.max(axis=0)

    def never_show(self, look: np.ndarray, tolerance: float) -> np.ndarray:
        """A mask of the pixels that are unlike those of every one of them."""
        return self._lens.difference(look, look.clip(*self._range)) > tolerance

    def extremes(self, row: int) -> tuple[int, int]:
        """The darkest and the brightest level in a row."""
        return int(self._range[0][row].min()), int(self._range[1][row].max())

    def show(self, look: np.ndarray, tolerance: float, most: float) -> bool:
        """Whether `look` is within the mismatch `most` of one of them."""

        def is_near(other: np.ndarray) -> bool:
            return mismatch(self._lens.difference(look, other), tolerance) <= most

        # Most pictures have something that no moment of the opening has, which is quick to see.
        return is_near(look.clip(*self._range)) and any(map(is_near, self._looks))


def state_key(emulator: Emulator, screen_key: int) -> int:
    """The screen stands in for the video chip's registers, which the emulator's key leaves out."""
    return hash((emulator.state_key(), screen_key))


def instant(emulator: Emulator, played: bytes, before: Instant | None = None) -> Instant:
    key, screen = emulator.screen_key(), emulator.screen()
    keys = state_key(emulator, key), emulator.state_key()
    return Instant(played, emulator.snapshot(), *keys, screen, key, before)


def playing(emulator: Emulator, actions: bytes) -> Iterator[int]:
    """Play from a reset, pausing there and after each frame to say how many have been played."""
    emulator.reset()
    yield 0
    for time, action in enumerate(actions, 1):
        emulator.step(action)
        yield time


def instants(emulator: Emulator, actions: bytes, first: int = 0) -> list[Instant]:
    found: list[Instant] = []
    for time in playing(emulator, actions):
        if time >= first:
            found.append(instant(emulator, actions[:time], found[-1] if found else None))
    return found


def lead_ins(
    emulator: Emulator,
    opening: list[Instant],
    cost: Callable[[np.ndarray], float],
    settings: RenderSettings,
) -> list[Instant]:
    """For a clip that starts a moment into play: instants at which one held action shows it."""
    known: dict[int, float] = {}

    def now() -> float:
        if (key := emulator.screen_key()) not in known:
            known[key] = cost(emulator.screen())
        return known[key]

    def held(start: Instant, action: int, frames: int) -> Iterator[int]:
        emulator.restore(start.snapshot)
        for length in range(1, frames + 1):
            emulator.step(action)
            yield length

    idle = np.array([cost(each.screen) for each in opening])
    if (bar := _CLEARLY_BETTER * idle.min()) < settings.beam.in_step:
        return []
    # Times are drawn from those that look most alike, since the player has only just appeared.
    random, likely = Random(0), np.argsort(idle, kind="stable")[: len(opening) // 2].tolist()
    tries, frames = settings.lead_in
    best, action, length = min(
        (now(), action, length)
        for action in islice(cycle(range(1, emulator.action_count)), tries)
        for length in held(opening[random.choice(likely)], action, frames)
    )
    found = []
    for start in opening if best < bar else ():
        before = start
        for step in held(start, action, length):
            if step >= length - 1:
                before = instant(emulator, start.played + bytes([action]) * step, before)
        if now() < bar:
            found.append(before)
    return found
