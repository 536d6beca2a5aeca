"""`playalong route`: from a video to a route that has been tried in the game."""

import copy
import time
from dataclasses import asdict, replace
from typing import Any

from playalong.core.budget import Budget
from playalong.core.locks import sole_use_of
from playalong.core.storage import PathLike, check_folder_is_free
from playalong.core.workers import at_most_threads, standing_by, worker_count
from playalong.datasets.video.clip import Clip
from playalong.featurizers.loading import needs_fitting
from playalong.followers.completion import SEARCH_IMPORTS, demonstrate
from playalong.followers.follower import FollowTask
from playalong.games.maker import GameMaker, GameSource
from playalong.routes.drawn import with_drawn_route
from playalong.routes.route import Route
from playalong.visualize.report import render_report
from playalong.workflows.audit import QUICK_STEPS, quick_audit
from playalong.workflows.given import Planned
from playalong.workflows.inputs import Inputs, VideoSources
from playalong.workflows.planner import RoutePlanner
from playalong.workflows.result import Result

DEFAULT_MINUTES = 1.5
_DEFAULT_READING_MINUTES = 20.0  # a reader that is cut short reads nothing; it stops by itself
_CLOSING_SECONDS = 6  # for the audit and the report, beside the game's own time
_TIMED_STEPS = 20
_LEAST_MINUTES = 0.1  # for each of several videos


def make_route(
    inputs: Inputs, budget: Budget, workers: int | None, *, search: bool, may_overrun: bool = False
) -> Planned:
    """Plan a route, or take the one that was given, and `search` for a demonstration along it.

    The budget's steps are the search's. If it `may_overrun`, the search gets half the minutes
    however long the planning took.
    """
    if clips := _clips_to_read(inputs):
        return with_minutes(Planned(RoutePlanner(inputs, budget).planned(clips)), budget)
    if inputs.more_videos:
        return _merged_route(inputs, budget, workers, search=search, may_overrun=may_overrun)
    route, found = _given_or_drawn(inputs, budget) or (None, None)
    if route is not None and found is not None:
        if not search:  # undo the corrections that the demonstration made to the route
            route = route if route.frames is None else route.rebuilt()
        elif found.cursors is not None:
            return Planned(route, found)
    searching = copy.copy(budget)

    def allowing_for(planned: Route) -> Route:
        if may_overrun and searching.minutes:
            searching.charge(min(0, 30 * searching.minutes - searching.seconds_spent))
        return planned

    planner = RoutePlanner(inputs, budget, route, allowing_for)
    # A run that is known to show the video needs only to be placed on the new checkpoints.
    follower = (lambda _: found) if found is not None and found.reproduced else inputs.follower
    with inputs.game() as game:
        can_search = game.has_snapshots or not inputs.needs_snapshots
    if not search or not (can_search or follower is not inputs.follower):
        return with_minutes(Planned(planner.reward().route), budget, route)
    task = FollowTask(
        inputs.game,
        planner,
        searching,
        inputs.seed,
        inputs.clip,
        workers,
        is_for_a_route=True,
        seconds_to_finish=lambda _: 0.0 if may_overrun else planner.seconds_needed,
        changes=inputs.changes,
    )
    with planner.fitting_ahead(workers):
        made = demonstrate(follower, task)
    assert made.route is not None
    return with_minutes(Planned(made.route, made), budget, route)


def _clips_to_read(inputs: Inputs) -> list[Clip]:
    """The videos, if states are read from them. One reader serves them all, with no search."""
    clips = [one.clip for one in inputs.each() if one.clip]
    are_all_videos = len(clips) == len(inputs.each()) and not inputs.offers_demonstration
    return clips if are_all_videos and inputs.reads_states else []


def _given_or_drawn(inputs: Inputs, budget: Budget) -> Planned | None:
    """The route that was given, or else one along a demonstration that came with none."""
    found, name = inputs.bare_demonstration, "demonstration"
    if (deferred := inputs.deferred) is not None:
        found, name = deferred.demonstration, deferred.name
    if found is None:
        return inputs.given()
    with inputs.game(exact=True) as game:
        found = with_drawn_route(RoutePlanner(inputs, budget).route_of, found, game, name, found)
    assert found.route is not None
    return with_minutes(Planned(found.route, replace(found, found_in=inputs.game.identity)), budget)


def with_minutes(planned: Planned, budget: Budget, earlier: Route | None = None) -> Planned:
    """Note in the route the minutes that `earlier` took, and those spent since."""
    minutes = (0 if earlier is None else earlier.source.minutes) + budget.seconds_spent / 60
    route = replace(planned.route, source=replace(planned.route.source, minutes=round(minutes, 2)))
    return Planned(route, planned.demonstration and replace(planned.demonstration, route=route))


def _merged_route(inputs: Inputs, budget: Budget, workers: int | None, **how: bool) -> Planned:
    """One featurizer is fitted on all the videos, and their searches share what is left."""
    each, ways = inputs.each(), []
    if (clips := [one.clip for one in each if one.clip]) and needs_fitting(inputs.featurizer):
        fitted = RoutePlanner(inputs, budget).fitted_on(clips)
        each = [replace(one, featurizer=fitted) if one.clip else one for one in each]
    for number, one in enumerate(each):
        left = budget.rest().minutes
        minutes = left and max(_LEAST_MINUTES, left / (len(each) - number))
        share = Budget(minutes, budget.steps and max(1, budget.steps // len(each)))
        ways.append(make_route(one, share, workers, **how))
    merged = Route.merged([way.route for way in ways])
    main = (way.demonstration for way in ways if way.route.course is merged.course)
    return Planned(merged, next(main, None))


def route_figures(planned: Planned) -> dict[str, Any]:
    route, found = planned
    return {
        "checkpoints": len(route),
        "first_room": route.course.first_room,
        "lasting_changes": sorted(route.course.gates),
        "respawns": route.course.respawns.nonzero()[0].tolist(),
        "featurizer": route.featurizer.method,
        "featurizer_game_steps": route.featurizer.game_steps,
        "rule": asdict(route.rule),
        "source": route.source.to_json(),
        "branches": [{"name": way.name, "checkpoints": len(way)} for way in route.branches],
        "demonstration": found
        and {"seed": found.seed, "reached": found.reached, "steps": found.steps, **found.counts},
    }


def _seconds_a_step(maker: GameMaker) -> float:
    with maker() as game:
        time_steps = game.replay(game.actions[:1] * _TIMED_STEPS, 0)
        next(time_steps)
        started = time.monotonic()
        steps = sum(1 for _ in time_steps)
    return (time.monotonic() - started) / steps


def route(
    video: VideoSources,
    env: GameSource | None,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    workers: int | None = None,
    force: bool = False,
    seconds_already_spent: float = 0.0,
    **options: Any,
) -> Result:
    """Make a route, audit it briefly, and save it with its report. `options` mirror the flags."""
    budget = Budget.requested(minutes, steps, DEFAULT_MINUTES)
    budget.charge(seconds_already_spent)
    inputs = Inputs.checked(video, env, **options)
    with sole_use_of(out), at_most_threads(workers):
        check_folder_is_free(out, "route", force)
        if budget.is_default and _clips_to_read(inputs):
            budget.minutes = _DEFAULT_READING_MINUTES
        if budget.minutes:
            budget = budget.less(_CLOSING_SECONDS + QUICK_STEPS * _seconds_a_step(inputs.game))
        with standing_by(worker_count(workers) - 1, SEARCH_IMPORTS):
            planned = make_route(inputs, budget, workers, search=True)
        made, found = planned
        audit, trial = quick_audit(inputs.reward_for(made), found, inputs)
        report = render_report(made, asdict(audit), trial, demonstration=found)
        made.save(out, force=force, report=report, demonstration=found)
    return Result(route=str(out), **route_figures(planned), audit=asdict(audit))
