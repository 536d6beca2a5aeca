"""Making room for an Atari game's no-op start.

A game begins with up to 30 frames of no-ops. If the demonstration moves sooner than that, the
agent is late from its first step, and meets every hazard in another phase. So the demonstration is
searched again for a run that begins by standing still, and then passes the same places.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from playalong.games.emulator import Emulator, Snapshot
from playalong.timing.reference import Reference
from playalong.timing.settings import TimingSettings
from playalong.timing.sight import Sight

MOST_NO_OPS = 30
_IDLE = 0
_CHECK_EVERY, _SAVE_EVERY = 4, 16  # frames


class Retimed(NamedTuple):
    actions: list[int]
    sources: list[int]  # for each action, the original's frame at which it is taken


class _Outcome(NamedTuple):
    frame: int  # of the original, at which the run parted from it, or was stopped
    missed: bool = False  # it is in the right place, but the score line did not change


class Retiming:
    """Replays the original's actions, with waits put in or taken out, for as long as that works."""

    def __init__(
        self,
        emulator: Emulator,
        reference: Reference,
        events: np.ndarray,
        sight: Sight,
        settings: TimingSettings,
    ) -> None:
        self._emulator, self._reference, self._sight = emulator, reference, sight
        self._settings, self._actions = settings.easing, reference.actions.tolist()
        self._end, self._required = len(self._actions), set(events.tolist())
        self._states = np.zeros((self._end, len(emulator.state_key())), np.uint8)
        self._saved: dict[int, Snapshot] = {}

    def with_a_late_start(self) -> Retimed | None:
        """None if the original waits long enough already, or no such run is found."""
        lead = next((at for at, action in enumerate(self._actions) if action != _IDLE), self._end)
        if lead >= min(MOST_NO_OPS, self._end):
            return None
        emulator = self._emulator
        emulator.reset()
        for _ in range(MOST_NO_OPS):
            emulator.step(_IDLE)
        late, opening = emulator.snapshot(), [min(at, lead) for at in range(MOST_NO_OPS)]
        for order in self._catching_up(lead):
            if self._follow(late, order).frame == self._end:
                actions = [self._actions[at] for at in order]
                return Retimed([_IDLE] * MOST_NO_OPS + actions, opening + order)
        if (waits := self._waits_after(late, lead)) is None:
            return None
        run = Retimed([_IDLE] * MOST_NO_OPS, opening)
        for frame in range(lead, self._end):
            run.actions.extend([*[_IDLE] * waits.get(frame, 0), self._actions[frame]])
            run.sources.extend([frame] * (1 + waits.get(frame, 0)))
        return run

    def _catching_up(self, lead: int) -> Iterator[list[int]]:
        """The original's frames, less as many as were lost, for a game that never repeats."""
        yield list(range(MOST_NO_OPS, self._end))  # its first actions may have had no effect
        frames, lost = np.arange(lead, self._end), MOST_NO_OPS - lead
        idle = frames[self._reference.actions[lead:] == _IDLE]
        pauses = np.flatnonzero(np.diff(idle, prepend=-2) > 1)
        for first in pauses[pauses + lost <= len(idle)][: self._settings.pauses]:
            yield np.setdiff1d(frames, idle[first : first + lost]).tolist()

    def _waits_after(self, start: Snapshot, frame: int) -> dict[int, int] | None:
        """The frames to wait, by the frame of the original, that mend each parting in turn."""
        emulator, settings = self._emulator, self._settings
        emulator.reset()
        for at, action in enumerate(self._actions):
            self._states[at] = np.frombuffer(emulator.state_key(), np.uint8)
            emulator.step(action)
        waits: dict[int, int] = {}
        limit = emulator.frames + settings.effort[0] * self._end + settings.effort[1]
        spare = settings.missed_share * len(self._required)
        self._saved = {frame: start}
        while (
            parting := self._follow(start, range(frame, self._end), saves=True)
        ).frame < self._end:
            if emulator.frames > limit:
                return None
            if (mend := self._mend(parting.frame)) is not None:
                frame, wait, start = mend
                waits = {at: each for at, each in waits.items() if at <= frame}
                waits[frame] = waits.get(frame, 0) + wait
                self._saved = {at: each for at, each in self._saved.items() if at < frame}
                self._saved[frame] = start
                continue
            # Points that come by chance cannot be had again, here or anywhere in this room.
            visits = self._reference.visits
            lost = {at for at in self._required if visits[at] == visits[parting.frame]}
            self._required, spare = self._required - lost, spare - len(lost)
            if not (parting.missed and lost) or spare < 0:
                return None
        return waits

    def _mend(self, parting: int) -> tuple[int, int, Snapshot] | None:
        """The frame and the length of the wait that gets furthest, and the state after it."""
        settings, best, furthest = self._settings, None, parting + self._settings.least_gain
        horizon = min(parting + settings.horizon, self._end)
        furthest = min(furthest, horizon - 1)
        saved = np.array(sorted(self._saved))
        places = np.searchsorted(saved, parting - np.array(settings.steps_back), "right") - 1
        for frame in saved[np.unique(places.clip(0))[::-1]].tolist():
            for wait, state in self._likely_waits(frame):
                if (reached := self._follow(state, range(frame, horizon)).frame) > furthest:
                    best, furthest = (frame, wait, state), reached
                if furthest == horizon:
                    return best
        return best

    def _likely_waits(self, frame: int) -> list[tuple[int, Snapshot]]:
        """Those after which the emulator's state is most like the original's at this frame.

        States are compared as opaque bytes, whose shared low bits bring counters back into phase.
        """
        emulator, found = self._emulator, []
        emulator.restore(self._saved[frame])
        lives = emulator.lives()
        for wait in range(1, self._settings.longest_wait):
            emulator.step(_IDLE)
            if emulator.lives() < lives or (wait == _SAVE_EVERY and not self._is_at(frame)):
                break
            differences = np.frombuffer(emulator.state_key(), np.uint8) ^ self._states[frame]
            bits = 8 - np.log2(differences[differences > 0] & -differences[differences > 0])
            found.append((float(bits.sum()), wait, emulator.snapshot()))
        return [each[1:] for each in sorted(found)[: self._settings.waits]]

    def _is_at(self, frame: int) -> bool:
        place = self._reference.positions[[frame]]
        found = self._sight.find([self._emulator.screen()], place)
        return bool(np.linalg.norm(found - place) < self._settings.tolerance * self._sight.size)

    def _follow(self, start: Snapshot, order: Sequence[int], saves: bool = False) -> _Outcome:
        """Take the original's actions at these frames."""
        emulator, reference, slack = self._emulator, self._reference, self._settings.event_slack
        emulator.restore(start)
        shown, changed_at, astray = None, order[0], 0
        for frame in order:
            if saves and frame % _SAVE_EVERY == 0:
                self._saved[frame] = emulator.snapshot()
            emulator.step(self._actions[frame])
            if frame - slack in self._required and changed_at < frame - 2 * slack:
                return _Outcome(frame - slack, missed=True)
            if frame % _CHECK_EVERY:
                continue
            if emulator.lives() < reference.lives[min(frame + slack, self._end)]:
                return _Outcome(frame)
            before, shown = shown, emulator.screen().take(reference.display).tobytes()
            changed_at = changed_at if before in (None, shown) else frame
            astray = (
                astray + 1 if reference.is_seen[frame + 1] and not self._is_at(frame + 1) else 0
            )
            if astray > self._settings.checks_astray:
                return _Outcome(frame - astray * _CHECK_EVERY)
        return _Outcome(order[-1] + 1)
