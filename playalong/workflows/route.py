"""`playalong route`: from a video to a route that has been tried in the game."""

import copy
import time
from dataclasses import asdict, replace
from typing import Any

from playalong.core.budget import Budget
from playalong.core.locks import sole_use_of
from playalong.core.storage import PathLike, check_folder_is_free
from playalong.core.workers import standing_by, worker_count
from playalong.featurizers.loading import needs_fitting
from playalong.followers.completion import demonstrate
from playalong.followers.follower import FollowTask
from playalong.games.maker import GameMaker, GameSource
from playalong.rewards.registry import make_reward
from playalong.routes.route import Route
from playalong.visualize.report import render_report
from playalong.workflows.audit import QUICK_STEPS, examine
from playalong.workflows.inputs import Inputs, VideoSources
from playalong.workflows.planner import RoutePlanner
from playalong.workflows.result import Result

DEFAULT_MINUTES = 1.5
SEARCH_IMPORTS = "playalong.followers.auto"
_CLOSING_SECONDS = 6  # for the audit and the report, beside the game's own time
_TIMED_STEPS = 20
_LEAST_MINUTES = 0.1  # for each of several videos


def make_route(
    inputs: Inputs, budget: Budget, workers: int | None, *, search: bool, may_overrun: bool = False
) -> Route:
    """Plan, or take the route that was given, and search. The budget's steps are the search's.

    If it `may_overrun`, the search gets half the minutes however long the planning took.
    """
    if inputs.more_videos:
        return _merged_route(inputs, budget, workers, search=search, may_overrun=may_overrun)
    route = inputs.given_route()
    if route is not None and search and route.scouted_cursors is not None:
        return route
    if route is not None and not search and route.scouted_actions is not None:
        route = (route if route.frames is None else route.rebuilt()).without_run()
    searching = copy.copy(budget)

    def allowing_for(planned: Route) -> Route:
        if may_overrun and searching.minutes:
            searching.charge(min(0, 30 * searching.minutes - searching.seconds_spent))
        return planned

    planner = RoutePlanner(inputs, budget, route, allowing_for)
    with inputs.game() as game:
        search = search and (game.has_snapshots or not inputs.needs_snapshots)
    if search:
        task = FollowTask(inputs.game, planner, searching, inputs.seed, inputs.clip, workers)
        reserve = lambda _: 0.0 if may_overrun else planner.seconds_needed  # noqa: E731
        task = replace(task, is_for_a_route=True, seconds_to_finish=reserve)
        with planner.fitting_ahead(workers):
            route = demonstrate(inputs.follower, task).route
    else:
        route = planner.reward().route
    assert route is not None
    return with_minutes(route, budget, route)


def with_minutes(route: Route, budget: Budget, earlier: Route) -> Route:
    """`route`, noting the minutes of `earlier` and those spent since."""
    minutes = earlier.source.get("minutes", 0) + budget.seconds_spent / 60
    return replace(route, source={**route.source, "minutes": round(minutes, 2)})


def _merged_route(inputs: Inputs, budget: Budget, workers: int | None, **how: bool) -> Route:
    """One featurizer is fitted on all the videos, and their searches share what is left."""
    each, routes = inputs.each(), []
    if (clips := [one.clip for one in each if one.clip]) and needs_fitting(inputs.featurizer):
        fitted = RoutePlanner(inputs, budget).fitted_on(clips)
        each = [replace(one, featurizer=fitted) if one.clip else one for one in each]
    for number, one in enumerate(each):
        left = budget.rest().minutes
        minutes = left and max(_LEAST_MINUTES, left / (len(each) - number))
        share = Budget(minutes, budget.steps and max(1, budget.steps // len(each)))
        routes.append(make_route(one, share, workers, **how))
    return Route.merged(routes)


def route_figures(route: Route) -> dict[str, Any]:
    return {
        "checkpoints": len(route),
        "first_room": route.course.first_room,
        "lasting_changes": sorted(route.course.gates),
        "respawns": route.course.respawns.nonzero()[0].tolist(),
        "featurizer": route.featurizer.method,
        "featurizer_game_steps": route.featurizer.game_steps,
        "rule": asdict(route.rule),
        "source": route.source,
        "branches": [{"name": way.name, "checkpoints": len(way)} for way in route.branches],
    }


def _seconds_a_step(maker: GameMaker) -> float:
    with maker() as game:
        moments = game.replay(game.actions[:1] * _TIMED_STEPS, 0)
        next(moments)
        started = time.monotonic()
        steps = sum(1 for _ in moments)
    return (time.monotonic() - started) / steps


def route(
    video: VideoSources,
    env: GameSource,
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
    with sole_use_of(out):
        check_folder_is_free(out, "route", force)
        if budget.minutes:
            budget = budget.less(_CLOSING_SECONDS + QUICK_STEPS * _seconds_a_step(inputs.game))
        with standing_by(worker_count(workers) - 1, SEARCH_IMPORTS):
            made = make_route(inputs, budget, workers, search=True)
        audit, trial = examine(make_reward(inputs.reward, made), inputs.game, seed=inputs.seed)
        made.save(out, force=force, report=render_report(made, asdict(audit), trial))
    return Result(route=str(out), **route_figures(made), audit=asdict(audit))
