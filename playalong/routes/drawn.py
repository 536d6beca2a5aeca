"""Planning a route from a demonstration's replay, which is its video without the noise."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from playalong.datasets.registration.register import DrawnVideo
from playalong.demos.demonstration import Demonstration
from playalong.games.adapter import Game, TimeStep
from playalong.routes.detections import Detector
from playalong.routes.progress import Progress
from playalong.routes.refinement import refine
from playalong.routes.rule import Rule

if TYPE_CHECKING:
    from playalong.routes.route import Route

EVENLY = Rule(every=8, landmarks=False)
"""For a replay in which the featurizer sees nothing move."""
_SNAPSHOTS, _LATE_FRAMES = 100, 60


def with_drawn_route(
    plan: Callable[[DrawnVideo], "Route"],
    found: Demonstration,
    game: Game,
    name: str,
    snapshots_from: Demonstration | None,
) -> Demonstration:
    """The demonstration, with the route that `plan` makes of its replay's own frames.

    A featurizer that learns by playing may start from states along `snapshots_from`.
    """
    lives: list[int] = []

    def pictures() -> Iterator[np.ndarray]:
        return (time_step.picture for time_step in noting_lives(found.replay(game), lives))

    def snapshots() -> list[Any]:
        assert snapshots_from is not None
        steps = len(snapshots_from.by_step(snapshots_from.actions, game))
        along = islice(snapshots_from.replay(game), 0, steps, 1 + (steps + 1) // _SNAPSHOTS)
        return [game.snapshot() for _ in along]

    shown = np.arange(len(found.by_step(found.actions, game)) + 1, dtype=np.int32)
    if len(found.video_frames):
        shown[:] = [found.video_frames[0], *found.by_step(found.video_frames, game)]
    starts = snapshots if snapshots_from is not None and game.has_snapshots else None
    route = plan(DrawnVideo(name, pictures, shown, found.registration, starts))
    # The replay is the route's own video, so it passes each checkpoint at that checkpoint's frame.
    passed = np.searchsorted(route.course.frame_numbers, range(1, len(lives)), "right").tolist()
    deaths = np.flatnonzero(np.diff(lives) < 0).tolist()
    strict = replace(route, course=replace(route.course, unproven=route.course.unproven[:0]))
    unmade = [gate for gate in strict.course.gates if not _is_passed(strict, gate)]
    course, marks = refine(route.course, route.rule.look_ahead, passed, deaths, unmade)
    counts = {"lives_lost": len(deaths), "checkpoints_dropped": len(route) - len(course)}
    return found.placed(replace(route, course=course), marks.tolist(), game, **counts)


def _is_passed(route: "Route", gate: int) -> bool:
    """Whether the route's own frames make this lasting change, as the rule sees them.

    They do not where the detector takes something else for an avatar that is gone, as in a death.
    """
    assert route.frames is not None
    before, times = max(0, gate - route.rule.look_ahead), route.course.frame_numbers
    progress, detector = Progress(before, before, passed=gate), Detector(route)
    for frame in route.frames[times[before - 1] if before else 0 : times[gate] + _LATE_FRAMES]:
        detector.read([progress], [frame])
        progress.begin_step(None)
        detector.follow_avatar(progress)
        route.matcher.advance(progress)
        if progress.passed > gate:
            return True
    return False


def noting_lives(time_steps: Iterator[TimeStep], lives: list[int]) -> Iterator[TimeStep]:
    """Pass the steps on, and fill `lives` with what each has left."""
    lives.clear()
    for time_step in time_steps:
        lives.append(time_step.lives or 0)
        yield time_step
