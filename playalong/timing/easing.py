"""Making a demonstration easy to follow, by changing where and for how long it waits.

- An Atari game begins with up to 30 frames of no-ops. If the demonstration moves sooner than that,
  the agent is late from its first step, and meets every hazard in another phase.
- Sticky actions make an agent a few frames late. A run that slips past a hazard at the last moment
  then cannot be copied, so it should wait for the hazard's next opening, and go in its middle.

Either change puts later hazards out of phase, and each of those is mended by another wait.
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
_SETTLED = 16  # frames, after which an avatar that is falling or carried has moved
_PLACES_COMPARED = 3


class Retimed(NamedTuple):
    actions: list[int]
    sources: list[int]  # for each action, the original's frame at which it is taken


class _Wait(NamedTuple):
    frame: int  # of the original
    length: int
    state: Snapshot  # after it


class _Outcome(NamedTuple):
    frame: int  # of the original, at which the run parted from it, or was stopped
    missed: bool = False  # it is in the right place, but the score line is wrong


class Retiming:
    """Replays the original's actions, with waits put in or taken out, for as long as that works."""

    def __init__(
        self,
        emulator: Emulator,
        reference: Reference,
        events: np.ndarray,
        sight: Sight,
        settings: TimingSettings,
        may_cut: bool = False,
    ) -> None:
        self._emulator, self._reference, self._sight = emulator, reference, sight
        self._settings, self._actions = settings.easing, reference.actions.tolist()
        self._end, self._required = len(self._actions), set(events[:, 0].tolist())
        self._may_cut = may_cut
        self._spare_events = self._settings.missed_share * len(self._required)
        self._states = np.zeros((self._end, len(emulator.state_key())), np.uint8)
        self._saved: dict[int, Snapshot] = {}
        self._waits: dict[int, int] = {}
        self._shown: list[int] = []  # the original's score lines, while the run must have the same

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
        return self._with_waits(lead, opening) if self._finds_waits(late, lead) else None

    def with_margins(self) -> Retimed | None:
        """None if it can be late everywhere already, or no better run is found."""
        # Without a score line, nothing would show that the new run has lost its points.
        if not (self._settings.lateness and self._reference.display.size):
            return None
        self._emulator.reset()
        is_found = self._finds_waits(self._emulator.snapshot(), 0, adds_margins=True)
        return self._with_waits(0, []) if is_found and self._waits else None

    def _with_waits(self, first: int, opening: list[int]) -> Retimed:
        run, waits = Retimed([_IDLE] * len(opening), opening), self._waits
        for frame in range(first, self._end):
            run.actions.extend([*[_IDLE] * waits.get(frame, 0), self._actions[frame]])
            run.sources.extend([frame] * (1 + waits.get(frame, 0)))
        # It may come to the finishing line a little later.
        if self._reference.ends_game and self._end == len(self._actions):
            run.actions.extend([_IDLE] * 2 * self._settings.event_slack)
            run.sources.extend([self._end] * 2 * self._settings.event_slack)
        return run

    def _catching_up(self, lead: int) -> Iterator[list[int]]:
        """The original's frames, less as many as were lost, for a game that never repeats."""
        yield list(range(MOST_NO_OPS, self._end))  # its first actions may have had no effect
        frames, lost = np.arange(lead, self._end), MOST_NO_OPS - lead
        idle = frames[self._reference.actions[lead:] == _IDLE]
        pauses = np.flatnonzero(np.diff(idle, prepend=-2) > 1)
        for first in pauses[pauses + lost <= len(idle)][: self._settings.pauses]:
            yield np.setdiff1d(frames, idle[first : first + lost]).tolist()

    def _finds_waits(self, start: Snapshot, frame: int, adds_margins: bool = False) -> bool:
        """Fill `_waits`, by the frame of the original, so as to mend each parting in turn."""
        emulator, settings = self._emulator, self._settings
        self._note_the_original()
        limit = emulator.frames + settings.effort[0] * self._end + settings.effort[1]
        self._waits, self._saved = {}, {frame: start}
        before_margins, checked, troubled = [], frame, set()
        while emulator.frames <= limit:
            added, (frames, share) = sum(self._waits.values()), settings.most_added
            if adds_margins and added > frames + share * frame:
                break
            stop = min(frame + settings.horizon, self._end)
            parting = self._follow(self._saved[frame], range(frame, stop), saves=True)
            visit, tight = self._reference.visits[parting.frame], None
            if adds_margins:
                tight = self._first_tight(max(checked, *self._waits, 0), parting.frame)
            if tight is not None:
                checked = tight
                wait = self._wait_for_an_opening(tight)
                if wait is not None and wait.length >= settings.margin_waits[0]:
                    before_margins.append((self._waits, self._saved, frame))
                    frame = self._put_in(wait)
            elif parting.frame == self._end:
                return True
            elif parting.frame == stop:
                checked = frame = max(at for at in self._saved if at < stop - settings.reach)
            elif wait := self._mend(parting.frame) or self._wait_for_an_opening(parting.frame):
                frame = self._put_in(wait)
            elif before_margins and visit not in troubled:
                troubled.add(visit)
                self._waits, self._saved, frame = before_margins.pop()
            elif not (parting.missed and self._gives_up_the_points_of(visit)):
                return self._ends_before(visit)
        return False

    def _note_the_original(self) -> None:
        self._emulator.reset()
        for at, action in enumerate(self._actions):
            self._states[at] = np.frombuffer(self._emulator.state_key(), np.uint8)
            self._emulator.step(action)
            self._shown.append(self._score_line())
        self._shown.append(self._last_line())

    def _gives_up_the_points_of(self, visit: int) -> bool:
        """Points that come by chance cannot be had again, anywhere in their room."""
        lost = {at for at in self._required if self._reference.visits[at] == visit}
        self._required, self._shown = self._required - lost, []
        self._spare_events -= len(lost)
        return bool(lost) and self._spare_events >= 0

    def _ends_before(self, visit: int) -> bool:
        """Cut the run short, if it is so long that an agent would seldom get further anyway."""
        self._end = int(self._reference.entries[visit])
        return self._may_cut and self._end >= self._settings.least_kept

    def _put_in(self, wait: _Wait) -> int:
        """Later waits and snapshots are dropped. Returns the frame from which to go on."""
        frame = wait.frame
        self._waits = {at: each for at, each in self._waits.items() if at <= frame}
        self._waits[frame] = self._waits.get(frame, 0) + wait.length
        self._saved = {at: each for at, each in self._saved.items() if at < frame}
        self._saved[frame] = wait.state
        return frame

    def _first_tight(self, first: int, stop: int) -> int | None:
        """The first frame at which the run fails if it is a little late."""
        settings = self._settings
        for frame in sorted(at for at in self._saved if first <= at < stop):
            waits = dict(self._standing(self._saved[frame], frame, _SETTLED))
            if _SETTLED in waits:
                reach = min(frame + settings.reach, stop)
                late = self._follow(waits[settings.lateness], range(frame, reach))
                if frame < late.frame < reach:
                    return late.frame
        return None

    def _wait_for_an_opening(self, tight: int) -> _Wait | None:
        """At the middle of the last stretch before `tight` from which there is a wide opening."""
        emulator, earliest = self._emulator, max([tight - self._settings.reach, *self._waits])
        first = min((at for at in self._saved if at >= earliest), default=tight)
        states, found = [], list[_Wait]()
        for frame in range(first, tight - 1, _CHECK_EVERY):
            if frame in self._saved:
                emulator.restore(self._saved[frame])
            states.append((frame, emulator.snapshot()))
            for action in self._actions[frame : frame + _CHECK_EVERY]:
                emulator.step(action)
        for frame, state in reversed(states):
            wait = self._opening(state, frame, min(tight + self._settings.clearance, self._end))
            found += [wait] if wait else []
            if found and (wait is None or len(found) == _PLACES_COMPARED):
                break
        return found[len(found) // 2] if found else None

    def _opening(self, state: Snapshot, frame: int, stop: int) -> _Wait | None:
        """The middle of the first wide range of waits after which the run gets to `stop`."""
        settings, passing = self._settings, list[_Wait]()
        least, enough = (each // _CHECK_EVERY for each in settings.opening)
        waits = list(self._standing(state, frame, settings.margin_waits[1], _CHECK_EVERY))
        for length, waited in waits if len(waits) * _CHECK_EVERY >= _SETTLED else ():
            if self._follow(waited, range(frame, stop)).frame == stop:
                passing.append(_Wait(frame, length, waited))
            elif len(passing) <= least:
                passing = []
            else:
                break
            if len(passing) > enough:
                break
        return passing[len(passing) // 2] if len(passing) > least else None

    def _standing(
        self, state: Snapshot, frame: int, longest: int, every: int = 1
    ) -> Iterator[tuple[int, Snapshot]]:
        """The state after each length of wait, for as long as the avatar lives and stays put."""
        emulator = self._emulator
        emulator.restore(state)
        lives = emulator.lives()
        for length in range(1, longest + 1):
            emulator.step(_IDLE)
            if emulator.lives() < lives or (length == _SETTLED and not self._is_at(frame)):
                return
            if length % every == 0:
                yield length, emulator.snapshot()

    def _mend(self, parting: int) -> _Wait | None:
        """The wait that gets furthest."""
        settings, best = self._settings, None
        horizon = min(parting + settings.horizon, self._end)
        furthest = min(parting + settings.least_gain, horizon - 1)
        saved = np.array(sorted(self._saved))
        places = np.searchsorted(saved, parting - np.array(settings.steps_back), "right") - 1
        for frame in saved[np.unique(places.clip(0))[::-1]].tolist():
            for wait in self._likely_waits(frame):
                if (reached := self._follow(wait.state, range(frame, horizon)).frame) > furthest:
                    best, furthest = wait, reached
                if furthest == horizon:
                    return best
        return best

    def _likely_waits(self, frame: int) -> list[_Wait]:
        """Those after which the emulator's state is most like the original's at this frame.

        States are compared as opaque bytes, whose shared low bits bring counters back into phase.
        """
        emulator, found = self._emulator, []
        for length, state in self._standing(self._saved[frame], frame, self._settings.longest_wait):
            differences = np.frombuffer(emulator.state_key(), np.uint8) ^ self._states[frame]
            bits = 8 - np.log2(differences[differences > 0] & -differences[differences > 0])
            found.append((float(bits.sum()), _Wait(frame, length, state)))
        return [wait for _, wait in sorted(found)[: self._settings.waits]]

    def _score_line(self) -> int:
        return hash(self._emulator.screen().take(self._reference.display[0]).tobytes())

    def _last_line(self) -> int:
        """The score line once the last points are counted. A game may end before it shows them."""
        for _ in range(2 * self._settings.event_slack):
            self._emulator.step(_IDLE)
        return hash((self._score_line(), self._emulator.game_over()))

    def _is_at(self, frame: int) -> bool:
        place = self._reference.positions[[frame]]
        found = self._sight.find([self._emulator.screen()], place)
        return bool(np.linalg.norm(found - place) < self._settings.tolerance * self._sight.size)

    def _follow(self, start: Snapshot, order: Sequence[int], saves: bool = False) -> _Outcome:
        """Take the original's actions at these frames."""
        emulator, reference, slack = self._emulator, self._reference, self._settings.event_slack
        emulator.restore(start)
        shown, changed_at, astray = None, -2 * slack, 0
        for frame in order:
            if saves and frame % _SAVE_EVERY == 0:
                self._saved[frame] = emulator.snapshot()
            emulator.step(self._actions[frame])
            event = frame - slack
            if event in self._required and event > order[0] + 1 and changed_at < event - slack:
                return _Outcome(event, missed=True)
            if frame % _CHECK_EVERY and shown is not None:
                continue
            if emulator.lives() < reference.lives[max(frame - slack, 0) : frame + slack + 1].min():
                return _Outcome(frame)
            before, shown = shown, self._score_line()
            if self._shown and shown not in self._shown[max(frame - slack, 0) : frame + slack]:
                return _Outcome(frame, missed=True)
            changed_at = changed_at if before in (None, shown) else frame
            astray = (
                astray + 1 if reference.is_seen[frame + 1] and not self._is_at(frame + 1) else 0
            )
            if astray > self._settings.checks_astray:
                return _Outcome(frame - astray * _CHECK_EVERY)
        if order[-1] + 1 == self._end and self._shown and self._last_line() != self._shown[-1]:
            return _Outcome(self._end - 1, missed=True)
        return _Outcome(order[-1] + 1)
