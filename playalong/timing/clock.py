"""The clock, which says at which frame of the demonstration an episode should be.

It runs with the game. If the agent dies or strays, the clock is set to wherever the agent now is,
which puts it out of phase with the hazards. So it then stands still at the next safe place before
a hazard, until the picture shows the phase that the demonstration met.
"""

import bisect
import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import maximum_filter1d

from playalong.games.adapter import TimeStep
from playalong.perception.rooms import changed_share, thumbnails
from playalong.perception.settings import RoomSettings
from playalong.routes.progress import Progress
from playalong.timing.cycles import Cycle, likeliest_phase
from playalong.timing.easing import MOST_NO_OPS
from playalong.timing.settings import ClockSettings
from playalong.timing.sight import Sight
from playalong.timing.timetable import Timetable

_DOOR_STEPS = 8  # by which the agent may enter a room before or after the clock does
_EXCUSED_STEPS = 12  # between a lost life and the demonstration's own


@dataclass
class Timing(Progress):
    """One episode's clock. Places are on the reference's `path`, which has no leaps."""

    frame: int = 0
    furthest: int = 0
    is_waiting: bool = False
    place: tuple[float, float] = (0, 0)
    origin: tuple[float, float] = (0, 0)  # of the visit that it is in
    velocity: tuple[float, float] = (0, 0)
    earlier_velocity: tuple[float, float] = (0, 0)
    distance: float = 0  # from the reference, in avatar sizes
    steps_astray: int = 0
    has_strayed: bool = False  # at the latest step, so that the clock was set
    gap: float = 0  # the distance from the path that was left when the clock was last set
    wandering: int | None = None  # the choice that a lost agent is trying
    # The time lost is a multiple of this: 0 if none has been lost, and 1 if nothing is known.
    lost_multiple: int = 0
    lost_in: int = -1  # the visit whose own hazards are out of phase
    costs: np.ndarray | None = None  # of each phase, or at the start each number of no-ops
    watched: int = 0  # frames that those cover
    action: int = 0  # the last that was taken
    sight: int = 0  # a checksum of the clock and the picture, if the agent has rehearsed

    shown: np.ndarray | None = None  # in the score line
    changed_at: dict[int, int] = field(default_factory=dict)  # each of its bands' latest change
    events: int = 0  # of the timetable's, that are past
    has_missed: bool = False  # one of those, at the latest step
    has_setback: bool = False  # the score line has just changed where the reference's does not

    @property
    def has_failed(self) -> bool:
        return self.has_strayed or self.has_missed

    def copy(self) -> "Timing":
        return copy.copy(self)  # its arrays and dict are replaced, and never changed


class Clock:
    def __init__(self, timetable: Timetable, sight: Sight, settings: ClockSettings) -> None:
        self.timetable, self.sight, self._settings = timetable, sight, settings
        self._reference, self._skip = timetable.reference, timetable.skip
        self._last = len(self._reference) - 1
        # Lists, since one element of an array is slow to read.
        self._visits, self._cursors = self._reference.visits.tolist(), timetable.cursors.tolist()
        self._is_seen, self._events = (
            self._reference.is_seen.tolist(),
            timetable.events[:, 0].tolist(),
        )
        self._bands = timetable.events[:, 1].tolist()
        self._slack = settings.event_slack * self._skip
        changes = np.bincount(self._reference.display_changes[:, 0], minlength=self._last + 1)
        self._may_change = maximum_filter1d(changes, 2 * self._slack + 1).tolist()

    def at(self, frame: int) -> Timing:
        """For an episode that begins from the reference's own state at this frame."""
        reference = self._reference
        now, before, earlier = reference.path[np.maximum(frame - self._skip * np.arange(3), 0)]
        timing = Timing(lives=int(reference.lives[frame]), frame=frame, furthest=frame)
        timing.place, timing.origin = tuple(now), tuple(reference.origins[self._visits[frame]])
        timing.velocity, timing.earlier_velocity = tuple(now - before), tuple(before - earlier)
        timing.cursor = timing.reached = self._cursors[frame]
        timing.events = bisect.bisect(self._events, frame + self._skip)
        timing.action = int(reference.actions[frame - 1]) if frame else self.timetable.idle
        return timing

    def begin(self, time_step: TimeStep) -> Timing:
        """For an episode from a reset, which may have played some no-ops first."""
        timing, path = self.at(0), self._reference.path
        timing.lives = time_step.lives
        start = self._opening_frame(timing, time_step.picture)
        if math.dist(path[start], path[0]) < self._settings.astray / 2 * self.sight.size:
            timing.frame = start
        else:
            self._lose_time(timing)
            self._hold_at_a_stop(timing, 0, time_step.picture)
        return timing

    def step(self, episodes: Sequence[Timing], time_steps: Sequence[TimeStep]) -> None:
        """Move each episode's clock on, and find its avatar."""
        reference, size = self._reference, self.sight.size
        pictures, before = [each.picture for each in time_steps], [each.frame for each in episodes]
        for timing, time_step in zip(episodes, time_steps, strict=True):
            timing.begin_step(time_step.lives)
            self._advance(timing, time_step.picture)
        frames = np.array([each.frame for each in episodes])
        due, known = reference.path[frames], np.array([(e.place, e.origin) for e in episodes])
        expected = known[:, 0] + due - reference.path[before]
        # The detector looks afresh for an agent that has strayed, in case that was a look-alike.
        looks = np.where([[e.steps_astray] for e in episodes], np.nan, expected - known[:, 1])
        found = self.sight.find(pictures, looks)
        around = (frames[:, None] + _DOOR_STEPS * self._skip * np.arange(-1, 2)).clip(0, self._last)
        origins = reference.origins[reference.visits[around]]
        distances = np.linalg.norm(found[:, None] + origins - due[:, None], axis=2) / size
        nearest = np.arange(len(frames)), distances.argmin(axis=1)
        rows = np.column_stack([found, origins[nearest], expected, distances[nearest]]).tolist()
        for timing, picture, row in zip(episodes, pictures, rows, strict=True):
            self._note(timing, picture, *row)

    def _advance(self, timing: Timing, picture: np.ndarray) -> None:
        before = timing.frame
        if timing.lost_multiple:
            timing.frame = min(before + (0 if timing.is_waiting else self._skip), self._last)
            self._hold_at_a_stop(timing, before, picture)
        elif timing.costs is not None:
            timing.watched += self._skip
            timing.frame = self._opening_frame(timing, picture)
            timing.is_waiting = timing.frame <= before
        else:
            timing.frame, timing.is_waiting = min(before + self._skip, self._last), False

    def _opening_frame(self, timing: Timing, picture: np.ndarray) -> int:
        """The latest that fits the pictures so far, since it is easier to wait than to catch up."""
        opening, counts = self.timetable.opening, 1 + MOST_NO_OPS * (self._skip > 1)
        costs = opening.mismatches(picture)[timing.watched :][:counts]
        costs += 0 if timing.costs is None else timing.costs
        best = np.flatnonzero(costs == costs.min())
        has_more = timing.watched + self._skip + counts <= len(opening.levels)
        timing.costs = costs if has_more and len(best) > 1 else None
        return min(timing.watched + int(best[-1]), self._last)

    def _hold_at_a_stop(self, timing: Timing, since: int, picture: np.ndarray) -> None:
        """If the clock has just come to a stop, or is at one, hold it until it is in phase."""
        stop = self.timetable.next_stops[since]
        if stop > timing.frame:
            return
        cycle = self.timetable.cycles[self._visits[stop]]
        is_in_phase = timing.lost_multiple % cycle.period == 0
        if is_in_phase if cycle.runs_on else timing.lost_in != self._visits[stop]:
            return
        timing.frame, timing.is_waiting = stop, True
        if (error := self._phase_error(timing, cycle, picture)) is not None:
            timing.frame, timing.is_waiting, timing.costs = max(stop + error, 0), False, None
            timing.lost_multiple, timing.lost_in = cycle.period if cycle.runs_on else 1, -1

    def _phase_error(self, timing: Timing, cycle: Cycle, picture: np.ndarray) -> int | None:
        """The frames by which the hazard is ahead of the clock, once that is under a step."""
        costs, skip, period = cycle.film.mismatches(picture), self._skip, cycle.period
        if timing.costs is None or len(timing.costs) != period:
            timing.watched = 0
        else:
            costs += np.roll(timing.costs, skip)
        timing.costs, timing.watched = costs, timing.watched + skip
        phase, span = likeliest_phase(costs)
        is_known = span <= skip and timing.watched >= self._settings.least_watch * skip
        error = (phase - timing.frame + skip - 1) % period - (skip - 1)
        if timing.watched > 2 * period + skip:  # the hazard is gone, or is not the one filmed
            return 0
        return error if error <= 0 and (is_known or timing.watched >= period) else None

    def _note(self, timing: Timing, picture: np.ndarray, x: float, y: float, *more: float) -> None:
        """Take in where the avatar was found, which is NaN if it was not."""
        left, top, expected_x, expected_y, distance = more
        settings, is_seen, before = self._settings, not math.isnan(x), timing.place
        timing.steps_unseen = 0 if is_seen else timing.steps_unseen + 1
        if is_seen:
            timing.place, timing.origin = (x + left, y + top), (left, top)
        else:
            timing.place = expected_x, expected_y
        timing.earlier_velocity = timing.velocity
        timing.velocity = timing.place[0] - before[0], timing.place[1] - before[1]
        if not self._is_seen[timing.frame]:
            distance = 0
        timing.distance = distance if distance == distance else timing.distance
        timing.steps_astray = 0 if distance < settings.astray else timing.steps_astray + 1
        if timing.life_lost:
            near = _EXCUSED_STEPS * self._skip * np.array([-1, 1]) + timing.frame
            had, has = self._reference.lives[near.clip(0, self._last)]
            timing.died_off_route = bool(has >= had)
        is_astray = timing.steps_astray >= settings.astray_steps
        timing.has_strayed = timing.died_off_route or is_astray
        if timing.has_strayed:
            if is_seen:
                self._set_to(timing, np.array([x, y]), picture)
            self._lose_time(timing)
            self._hold_at_a_stop(timing, timing.frame, picture)
        elif not timing.steps_astray and timing.frame > timing.furthest:
            timing.furthest, timing.steps_since_checkpoint = timing.frame, 0
        elif not timing.steps_astray and timing.frame < self._last:
            timing.steps_since_checkpoint -= 1  # waiting, or going over old ground, is no stall
        timing.cursor, timing.reached = self._cursors[timing.frame], self._cursors[timing.furthest]
        self._watch_display(timing, picture)

    def _watch_display(self, timing: Timing, picture: np.ndarray) -> None:
        """A key that is missed by a pixel, or a theft, shows only in the score line."""
        (places, bands), events, before = self._reference.display, self._events, timing.shown
        timing.shown = shown = picture.take(places)
        has_changed = before is not None and before.tobytes() != shown.tobytes()
        timing.has_setback = has_changed and not self._may_change[timing.frame]
        if has_changed:
            changed = dict.fromkeys(bands[before != shown].tolist(), timing.frame)
            timing.changed_at = timing.changed_at | changed
        timing.has_missed = False
        due = math.inf if timing.furthest == self._last else timing.furthest - self._slack
        while timing.events < len(events) and events[timing.events] < due:
            changed_at = timing.changed_at.get(self._bands[timing.events], -math.inf)
            timing.has_missed |= changed_at < events[timing.events] - self._slack
            timing.events += 1

    def _lose_time(self, timing: Timing) -> None:
        timing.lost_multiple, timing.lost_in = 1, self._visits[timing.frame]
        timing.costs, timing.is_waiting = None, False

    def _set_to(self, timing: Timing, position: np.ndarray, picture: np.ndarray) -> None:
        """Set the clock to a frame that has the avatar here, in this room, and not long ago."""
        reference, settings, visit = self._reference, self._settings, self._visits[timing.furthest]
        first, stop = max(visit - settings.rooms, 0), visit + settings.rooms + 1
        frames = np.arange(*reference.entries[[first, min(stop, len(reference.rooms))]])
        look = thumbnails(picture[None], RoomSettings())
        unlike = changed_share(reference.rooms[first:stop], look, RoomSettings())
        visits = reference.visits[frames]
        pending = min(self._events[timing.events :], default=self._last)
        gaps = np.linalg.norm(reference.positions[frames] - position, axis=1) / self.sight.size
        steps_on = (frames - timing.furthest) / self._skip
        costs = (
            gaps
            + settings.room_cost * unlike[visits - first]
            + settings.visit_cost * np.abs(visits - visit)
            + np.maximum(settings.step_costs[0] * -steps_on, settings.step_costs[1] * steps_on)
            + settings.leap * ~reference.is_seen[frames]
            + settings.skipping_cost * (frames > max(pending, timing.furthest))
            - settings.stop_bonus
            * (self.timetable.next_stops[frames[0] : frames[-1] + 1] == frames)
        )
        timing.frame, timing.gap = int(frames[costs.argmin()]), float(gaps[costs.argmin()])
        origin = reference.origins[self._visits[timing.frame]]
        timing.place, timing.origin = tuple(position + origin), tuple(origin)
        timing.velocity = timing.earlier_velocity = (0, 0)
        timing.steps_astray = 0
