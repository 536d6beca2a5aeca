"""Playing a move and photographing it, without emulating or drawing anything twice."""

from collections import OrderedDict

import numpy as np

from playalong.followers.render.opening import Instant, state_key
from playalong.followers.render.optics.camera import POOLINGS, pooled
from playalong.followers.render.optics.lens import Lens
from playalong.games.emulator import Emulator, Snapshot

_MOST_STEPS = 300_000  # remembered; about 70 MB
_MOST_LOOKS = 1_300  # room for an opening in each pooling
_REMEMBERED = 0.05


class CachedEmulator:
    """One take at a time: `begin` it, then `step`. The emulator catches up only when it must."""

    def __init__(self, emulator: Emulator, lens: Lens, opening: list[Instant]) -> None:
        self.emulator = emulator
        self.lens = lens
        self.key = self.screen_key = self._earlier_key = 0
        self.steps = 0.0
        """Work done, in emulator frames; a remembered step counts a little."""
        self.played = bytearray()
        self._steps: dict[tuple[int, int], tuple[int, int]] = {}
        for then in opening:
            if then.before is not None:
                self._steps[then.before.key, then.held] = then.key, then.screen_key
        self._idle = {moment.key: moment for moment in opening}
        self._looks: OrderedDict[int, np.ndarray] = OrderedDict()
        self._start: Snapshot | None = None
        self._emulated = -1
        self._pooling = "none"
        self._earlier: np.ndarray | None = None

    def begin(self, snapshot: Snapshot, key: int, pooling: str) -> None:
        self._start, self.key, self._pooling = snapshot, key, pooling
        self.played = bytearray()
        self._emulated = -1
        if len(self._steps) > _MOST_STEPS:
            self._steps.clear()

    def step(self, action: int) -> None:
        self.played.append(action)
        self.steps += _REMEMBERED
        known = self._steps.get((self.key, action))
        if known is None:
            self._catch_up()
            screen_key = self.emulator.screen_key()
            known = self._steps[self.key, action] = state_key(self.emulator, screen_key), screen_key
        self._earlier_key = self.screen_key
        self.key, self.screen_key = known

    def shot(self) -> int:
        """A key for what the camera would see now."""
        earlier = self._earlier_key if len(self.played) > 1 else self.screen_key
        return shot_key(self._pooling, earlier, self.screen_key)

    def look(self) -> np.ndarray:
        shot = self.shot()
        if (look := self.developed(shot)) is not None:
            return look
        self._catch_up()
        screen = self.emulator.screen()
        if self._earlier is not None and len(self.played) > 1:
            screen = pooled(self._pooling, self._earlier, screen)
        return self.develop(shot, screen)

    def developed(self, shot: int) -> np.ndarray | None:
        if shot in self._looks:
            self._looks.move_to_end(shot)
        return self._looks.get(shot)

    def develop(self, shot: int, screen: np.ndarray) -> np.ndarray:
        self._looks[shot] = self.lens.of_game(screen)
        if len(self._looks) > _MOST_LOOKS:
            self._looks.popitem(last=False)
        return self._looks[shot]

    def snapshot(self) -> Snapshot:
        if self.key in self._idle:
            return self._idle[self.key].snapshot
        self._catch_up()
        return self.emulator.snapshot()

    def state_key(self) -> bytes:
        if self.key in self._idle:
            return self._idle[self.key].state_key
        self._catch_up()
        return self.emulator.state_key()

    def screen(self) -> np.ndarray:
        self._catch_up()
        return self.emulator.screen()

    def _catch_up(self) -> None:
        if self._emulated < 0:
            assert self._start is not None
            self.emulator.restore(self._start)
            self._emulated, self._earlier = 0, None
        while self._emulated < len(self.played):
            if self._pooling != "none" and 0 < self._emulated == len(self.played) - 1:
                self._earlier = self.emulator.screen()
            self.emulator.step(self.played[self._emulated])
            self._emulated += 1
            self.steps += 1


def shot_key(pooling: str, earlier: int, screen: int) -> int:
    if pooling == "none" or earlier == screen:
        return screen
    return hash((earlier, screen, POOLINGS.index(pooling)))
