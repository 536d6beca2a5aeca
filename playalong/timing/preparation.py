"""From a demonstration and its route to a timetable."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np

from playalong.core.progress import Bar, stage
from playalong.core.workers import Pipe, working
from playalong.demos.demonstration import Demonstration
from playalong.games.adapter import Game
from playalong.games.maker import GameMaker
from playalong.games.probing import idle_action
from playalong.routes.route import Route
from playalong.timing.cycles import Cycle, Survey
from playalong.timing.easing import Retiming
from playalong.timing.reference import Reference
from playalong.timing.score_line import score_line_of
from playalong.timing.settings import TimingSettings
from playalong.timing.sight import Sight
from playalong.timing.timetable import Timetable

_PALETTE_PICTURES = 1500
_TOGETHER = 4  # frames within which a score and an inventory are redrawn
_NOWHERE = np.empty((2, 0), int)
_EVENT_STEPS = 12  # between a required change in the route and the reference's own


@stage("Timing the demonstration")
def make_timetable(
    route: Route, found: Demonstration, maker: GameMaker, workers: int, settings: TimingSettings
) -> tuple[Timetable, int]:
    """Also returns the number of game steps that it took. `found` must have cursors."""
    with maker() as game:
        is_late = game.has_frames and game.member("has_no_op_starts", False)
        is_sticky = game.has_frames and game.member("protocol") == "sticky"
    eases = [Retiming.with_a_late_start] * is_late + [Retiming.with_margins] * is_sticky
    with maker(exact=True) as game:
        skip, idle, seed = game.frames_a_step, idle_action(game), found.seed
        actions = np.repeat(found.actions, 1 if found.is_finer else skip).tolist()
        steps = islice(found.replay(game), 0, None, 1 + len(actions) // skip // _PALETTE_PICTURES)
        sight = Sight.learned(route.featurizer, (each.picture for each in steps), settings.sight)
        film = partial(Reference.filmed, game, seed=seed, sight=sight, settings=settings.clock)
        display, changes = score_line_of(route, found, film(actions, display=_NOWHERE), game)
        reference, slack = film(actions, display=display), _EVENT_STEPS * skip
        played = 4 * len(reference)

        cursors = np.maximum.accumulate([0, *(found.cursors or ())])
        cursors = cursors[np.minimum(np.arange(len(reference)) // skip, len(cursors) - 1)]
        events = _events(reference, changes, slack)
        for ease in eases:
            emulator = game.emulator()
            before = emulator.frames
            run = ease(Retiming(emulator, reference, events, sight, settings, may_cut=is_sticky))
            played += emulator.frames - before
            if run is not None:
                cursors = cursors[[*run.sources, min(run.sources[-1] + 1, len(cursors) - 1)]]
                reference = film(run.actions, display=display)
                events = _events(reference, np.searchsorted(run.sources, events[:, 0]), slack)
                played += len(reference)
        visits = range(len(reference.rooms))

        def surveying(own: Game) -> Survey:
            return Survey(own, reference, seed, sight, idle, settings)

        def help_survey(number: int, pipe: Pipe) -> None:
            with maker(exact=True) as own:
                pipe.send(_cycles(surveying(own), visits[number::workers]))

        with working(workers - 1, help_survey) as pipes:
            survey = surveying(game)
            last = survey.quiet_end(int(reference.display_changes[:, 0].max(initial=0)) + slack)
            opening = survey.opening()
            own = _cycles(survey, Bar(visits[::workers], desc="Timing hazards", unit="room"))
            parts = [own, *(pipe.receive() for pipe in pipes)]
    cycles = {
        visit: cycle._replace(stops=cycle.stops[cycle.stops < last])
        for visit, cycle in sorted(item for part, _ in parts for item in part.items())
    }
    cursors[last] = cursors[-1]
    kept, cursors = reference.until(last), cursors[: last + 1]
    timetable = Timetable(kept, skip, idle, sight.palette, opening, cycles, cursors, events)
    return timetable, (played + sum(frames for _, frames in parts)) // skip


def _cycles(survey: Survey, visits: Iterable[int]) -> tuple[dict[int, Cycle], int]:
    found = {visit: cycle for visit in visits if (cycle := survey.cycle(visit)) is not None}
    return found, survey.frames_played


def _events(reference: Reference, frames: np.ndarray, slack: int) -> np.ndarray:
    """The reference's own changes to the score line, at or near these frames."""
    gaps = np.abs(reference.display_changes[:, :1] - frames)
    nearest = gaps.min(axis=0, initial=slack)
    return reference.display_changes[(gaps <= np.minimum(nearest + _TOGETHER, slack)).any(axis=1)]
