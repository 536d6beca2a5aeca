"""Hazards that repeat, such as a laser or a swinging vine, and the safe places to wait for them.

An agent that has lost time must meet such a hazard in the phase that the demonstration did. So
each room is filmed while the avatar stands still. The pixels that repeat, near the path, give the
period, and later tell the agent the phase.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import cv2
import numpy as np

from playalong.core.frames import evenly, to_grey
from playalong.games.adapter import Game, TimeStep
from playalong.games.snapshots import Snapshot
from playalong.timing.reference import Reference, replay
from playalong.timing.settings import TimingSettings
from playalong.timing.sight import Sight

_FIRST_LOOK = 3  # steps, after which an avatar that is falling or carried has moved
_FILMS_A_ROOM = 3  # that end in a death, before the room is given up
_PERIODS_TRIED, _MULTIPLES_TRIED = 3, 2
_FEWEST_PIXELS = 3
_ENDS_TRIED = 40
_DOORWAY = 3  # steps before a room's entry at which a trial wait is made


class Film(NamedTuple):
    """The grey levels of a few pixels, frame by frame."""

    pixels: np.ndarray  # their flat places on the screen
    levels: np.ndarray  # (frames, pixels)

    def mismatches(self, picture: np.ndarray) -> np.ndarray:
        """For each frame, the number of pixels in which `picture` differs from it."""
        return (self.levels != _grey(picture)[self.pixels]).sum(axis=1)


class Cycle(NamedTuple):
    """One period of a room's hazard. At frame f the demonstration sees frame f % period of it."""

    film: Film
    stops: np.ndarray  # the frames of the demonstration at whose places it is safe to wait
    runs_on: bool  # whether it keeps its own time, and does not start afresh at the room's entry

    @property
    def period(self) -> int:
        return len(self.film.levels)


def likeliest_phase(costs: np.ndarray) -> tuple[int, int]:
    """The middle of the phases that fit best, and how many frames those phases span."""
    best = np.flatnonzero(costs == costs.min())
    gaps = np.diff(best, append=best[0] + len(costs))
    first, span = best[(gaps.argmax() + 1) % len(best)], len(costs) - gaps.max()
    return int(first + span // 2) % len(costs), int(span)


def _grey(picture: np.ndarray) -> np.ndarray:
    return to_grey(picture[None]).ravel()


def _period_of(levels: bytes, longest: int) -> int:
    """The least shift under which a pixel's levels repeat, or 0."""
    opening = levels[: len(levels) - longest]
    shift = 0 if len(set(opening)) > 1 else longest
    while (shift := levels.find(opening, shift + 1)) > 0:
        if levels[shift:] == levels[:-shift]:
            return shift
    return 0


class Survey:
    """Tries out waits along the reference, in a game with exact replays and snapshots."""

    def __init__(
        self,
        game: Game,
        reference: Reference,
        seed: int,
        sight: Sight,
        idle: int,
        settings: TimingSettings,
    ) -> None:
        self._game, self._reference, self._sight, self._idle = game, reference, sight, idle
        self._skip, self._settings = game.frames_a_step, settings.cycles
        self._astray = settings.clock.astray * sight.size
        self.frames_played = len(reference)
        self._snapshots: dict[int, Snapshot] = {}
        for frame, time_step in enumerate(replay(game, reference.actions.tolist(), seed)):
            if frame % self._skip == 0:
                self._snapshots[frame] = game.snapshot()
            if frame == 0:
                self._first_picture = time_step.picture.copy()

    def opening(self) -> Film:
        """What changes in a game's first frames, whatever the player does."""
        count = self._settings.opening * self._skip
        films = []
        for actions in ([self._idle] * count, self._reference.actions[:count].tolist()):
            pictures = (each.picture for each in self._played(0, actions))
            films.append(np.array([*map(_grey, chain([self._first_picture], pictures))]))
        idle, played = (film[: min(map(len, films))] for film in films)
        is_telling = (idle == played).all(axis=0) & (idle != idle[0]).any(axis=0)
        # Those that change first come first, since the sooner the answer is known the better.
        pixels = np.flatnonzero(is_telling)
        pixels = pixels[(idle[:, pixels] != idle[0, pixels]).argmax(axis=0).argsort(kind="stable")]
        pixels = pixels[: self._settings.pixels]
        return Film(pixels, idle[:, pixels])

    def cycle(self, visit: int) -> Cycle | None:
        """None if nothing repeats near the path, or there is nowhere to wait."""
        settings, skip = self._settings, self._skip
        entry, exit = self._reference.entries[visit : visit + 2].tolist()
        frames = range(entry + -entry % skip, exit - skip, skip)
        pixels = self._near_the_path(entry, exit)
        for stop in islice(filter(self._stands, frames), 0, _FILMS_A_ROOM * 4, 4):
            if (levels := self._filmed(stop, settings.film * skip, pixels)) is not None:
                break
        else:
            return None
        varies = (levels != levels[0]).any(axis=0)
        pixels, levels = pixels[varies], levels[:, varies]
        moving = np.column_stack(np.unravel_index(pixels, self._first_picture.shape[:2])[::-1])
        least, most = (steps * skip for steps in settings.periods)
        periods = np.array([_period_of(column.tobytes(), most) for column in levels.T], int)
        common = Counter(periods[periods >= least].tolist()).most_common(_PERIODS_TRIED)
        tried = [period for period, count in common if count >= _FEWEST_PIXELS]
        if not tried:
            return None
        films, first = {}, stop + settings.settling * skip
        for period in tried:
            own = np.flatnonzero((periods >= least) & (period % np.maximum(periods, 1) == 0))
            own = own[evenly(len(own), settings.pixels)]
            films[period] = Film(pixels[own], np.roll(levels[:period, own], first, axis=0))
        # A hazard that starts afresh at the room's entry is in phase however late the agent comes.
        running = [period for period in tried if self._runs_on(entry, stop, films[period])]
        period, *rivals = running or tried
        if rivals:  # of a vine and the crocodiles under it, only one matters
            period = max(period, *rivals, key=lambda each: (self._worth(stop, exit, each), each))
        later = frames[frames.index(stop) :: settings.stop_every][1:]
        stops = [stop, *(each for each in later if self._is_safe(each, period, moving))]
        return Cycle(films[period], np.array(stops), bool(running))

    def quiet_end(self, earliest: int) -> int:
        """The last frame at which the avatar can stand for good without losing points.

        A video may stop where logs roll by. If there is no such frame from `earliest` on, or the
        game ends with the video, this is the reference's last frame.
        """
        reference, skip = self._reference, self._skip
        last = len(reference) - 1
        start = (last - 1) // skip * skip
        *_, ending = self._played(start, reference.actions[start:].tolist())
        if ending.over or self._stays_quiet():
            return last
        for frame in range(start, earliest, -self._settings.stop_every * skip)[:_ENDS_TRIED]:
            if self._stands(frame) and self._stays_quiet():
                return frame
        return last

    def _stays_quiet(self) -> bool:
        """Whether, once it has settled, waiting leaves the score line alone and costs no life."""
        display, settled = self._reference.display[0], self._waited(4 * self._settings.settling)
        shown, later = settled.picture.take(display), self._waited(self._settings.periods[1])
        is_same = np.array_equal(later.picture.take(display), shown)
        return is_same and later.lives == settled.lives and not later.over

    def _played(self, frame: int, actions: Sequence[int]) -> Iterator[TimeStep]:
        self._game.restore(self._snapshots[frame])
        for time_step in self._game.play_frames(actions):
            self.frames_played += 1
            yield time_step

    def _waited(self, steps: int) -> TimeStep:
        self.frames_played += steps * self._skip
        return self._game.hold(self._idle, steps)

    def _is_at(self, frame: int, time_step: TimeStep, tolerance: float) -> bool:
        """Whether the avatar is where the reference has it at this frame, with as many lives."""
        place = self._reference.positions[[frame]]
        is_near = np.linalg.norm(self._sight.find([time_step.picture], place) - place) < tolerance
        is_alive = (time_step.lives or 0) >= self._reference.lives[frame] and not time_step.over
        return bool(is_alive and (is_near or not self._reference.is_seen[frame]))

    def _stands(self, frame: int) -> bool:
        """Whether the avatar stays put if it does nothing there. The game is left just after."""
        self._game.restore(self._snapshots[frame])
        tolerance = self._settings.standing * self._sight.size
        is_seen = bool(self._reference.is_seen[frame])
        return is_seen and self._is_at(frame, self._waited(_FIRST_LOOK), tolerance)

    def _is_safe(self, frame: int, period: int, moving: np.ndarray) -> bool:
        """Whether it can stand there for a period. `moving` has the x and y of all that moves."""
        offsets = np.abs(moving - self._reference.positions[frame])
        is_clear = (offsets > self._sight.palette.size / 2 + self._sight.size / 2).any(axis=1).all()
        return self._stands(frame) and (
            is_clear or self._is_at(frame, self._waited(period // self._skip), self._astray)
        )

    def _filmed(self, stop: int, frames: int, pixels: np.ndarray) -> np.ndarray | None:
        """The pixels' levels while standing there, once the room has settled. None if it dies."""
        levels, settling = [], self._settings.settling * self._skip
        for time_step in self._played(stop, [self._idle] * (settling + frames - 1)):
            if (time_step.lives or 0) < self._reference.lives[stop]:
                return None
            levels.append(_grey(time_step.picture)[pixels])
        is_there = self._is_at(stop, time_step, self._astray)
        return np.array(levels[settling - 1 :]) if is_there else None

    def _near_the_path(self, entry: int, exit: int) -> np.ndarray:
        near = np.zeros(self._first_picture.shape[:2], np.uint8)
        across, down = self._reference.positions[entry:exit].astype(int).T
        near[down, across] = 1
        width, height = (self._sight.palette.size + 2 * self._sight.size).astype(int)
        return np.flatnonzero(cv2.dilate(near, np.ones((height, width), np.uint8)))

    def _worth(self, stop: int, exit: int, period: int) -> int:
        """The steps for which the demonstration's actions still work, after waits of `period`."""
        actions, skip, total = self._reference.actions[stop:exit].tolist(), self._skip, 0
        for wait in range(period, period * (_MULTIPLES_TRIED + 1), period):
            played = islice(self._played(stop, [self._idle] * wait + actions), wait, None, skip)
            for frame, time_step in zip(range(stop + 1, exit - skip, skip), played, strict=False):
                if not self._is_at(frame, time_step, self._astray):
                    break
                total += 1
        return total

    def _runs_on(self, entry: int, stop: int, film: Film) -> bool:
        """Whether a wait just before the room's entry changes the phase that is met in it."""
        skip, period = self._skip, len(film.levels)
        before = (entry // skip - _DOORWAY) * skip
        if before < 0:
            return True
        wait = [self._idle] * (period // 3 // skip * skip)
        lead = wait + self._reference.actions[before:stop].tolist()
        lead += [self._idle] * (self._settings.settling * skip)
        costs, frame = np.zeros(period, int), before + len(lead) - len(wait)
        for time_step in islice(
            self._played(before, lead + [self._idle] * period), len(lead), None
        ):
            frame += 1
            costs += np.roll(film.mismatches(time_step.picture), -frame)
        shift, _ = likeliest_phase(costs)
        return min(shift, period - shift) > 2 * skip
