"""The `explore` follower: Go-Explore, refits of the detector, and the route's refinement."""

from dataclasses import asdict, replace

import numpy as np

from playalong.core.budget import Timer
from playalong.core.errors import InputError
from playalong.core.progress import Bar
from playalong.demos.demonstration import Demonstration
from playalong.followers.explore.go_explore import GoExplore
from playalong.followers.explore.settings import SearchSettings
from playalong.followers.follower import SAVE_EVERY_SECONDS, FollowTask, SoFar
from playalong.games.adapter import Game
from playalong.games.probing import idle_action
from playalong.routes.refinement import refine

_ARRAYS = ("actions", "cursors", "waived")


def explore(task: FollowTask, settings: SearchSettings = SearchSettings()) -> Demonstration:
    """Search to the route's end or the budget's."""
    with task.game(exact=True) as game:
        require_snapshots(game)
        begun = _run_to_go_on_from(task)
        settings = replace(task.changes.to("explore", settings), **task.begun.settings)
        search = GoExplore(task, game, settings, **begun)
        search.steps += task.begun.steps
        search.refits = task.begun.refits
        try:
            _run(search, task)
        finally:
            task.save(_so_far(search, task.begun))
        return _demonstration(search, task)


def _run_to_go_on_from(task: FollowTask) -> dict[str, list[int]]:
    """What this search saved, or else an earlier run along the same route."""
    arrays, earlier = task.begun.arrays, task.earlier and task.earlier.in_whole_steps
    if "cursors" in arrays or not earlier or earlier.cursors is None or earlier.seed != task.seed:
        return {name: arrays[name].tolist() for name in _ARRAYS if name in arrays}
    cursors = list(earlier.cursors)
    return {"actions": list(earlier.actions[: len(cursors)]), "cursors": cursors}


def require_snapshots(game: Game) -> None:
    if not game.has_snapshots:
        raise InputError(
            f"{game.name}: follow needs a game with clone_state and restore_state, or one that "
            "repeats from a seed; imitate can do without"
        )


def _run(search: GoExplore, task: FollowTask) -> None:
    budget, saving = task.budget, Timer(SAVE_EVERY_SECONDS)
    bar = Bar(
        desc="Searching",
        total=len(search.route),
        initial=search.best.progress.cursor,
        unit="checkpoint",
    )

    def is_over() -> bool:
        bar.set_postfix_str(f"{search.steps:,} steps")
        bar.update(search.best.progress.cursor - bar.n)
        if saving.rings():
            task.save(_so_far(search, task.begun))
        gives_up = task.is_for_a_route and search.retreats > search.settings.retreats_for_a_route
        left = budget.less(task.seconds_to_finish(search.best.steps))
        return search.finished or gives_up or left.is_spent(search.steps)

    def needs_refit() -> bool:
        cost = search.settings.refit_cost
        return (
            search.wants_refit and budget.share_spent(search.steps) * (1 + cost / search.steps) < 1
        )

    with bar:
        while not is_over():
            search.run(lambda: is_over() or needs_refit())
            if not is_over():
                search.refit()


def _so_far(search: GoExplore, begun: SoFar) -> SoFar:
    parts = zip(_ARRAYS, (*search.run_so_far, sorted(search.best_waived)), strict=True)
    arrays = {**begun.arrays, **{name: np.array(part, np.int32) for name, part in parts}}
    return SoFar(arrays, search.steps, search.refits, asdict(search.settings), begun.notes)


def _trusted_run(search: GoExplore) -> tuple[list[int], list[int]]:
    """The best run, up to any waived key or door whose room it never got out of."""
    course, (actions, cursors) = search.route.course, search.run_so_far
    reached = max(cursors, default=0)
    for gate in sorted(search.best_waived.intersection(course.gates)):
        stuck = not search.finished and course.visits[gate] == course.visits[reached - 1]
        if gate < reached and stuck:
            steps = next(step for step, cursor in enumerate(cursors) if cursor > gate)
            return actions[:steps], cursors[:steps]
    return actions, cursors


def _demonstration(search: GoExplore, task: FollowTask) -> Demonstration:
    route, (actions, cursors) = search.route, _trusted_run(search)
    waiting = [idle_action(search.game)] * search.settings.settling_steps
    played = actions + waiting
    time_steps = list(search.game.replay(played, task.seed, draw_from=len(played) + 1))
    losses = np.flatnonzero(np.diff([time_step.lives or 0 for time_step in time_steps]) < 0)
    deaths = losses[losses < len(actions)].tolist()
    if time_steps[-1].over or len(losses) > len(deaths):  # the wait is not safe
        waiting = [] if actions else waiting[:1]
    waived = sorted(at for at in search.best_waived if at < max(cursors, default=0))
    course, marks = refine(route.course, route.rule.look_ahead, cursors, deaths, waived)
    if search.finished:
        course = course.take(np.arange(max(1, marks.max(initial=0))))
    steps = search.steps + len(actions)
    figures = {
        "refits": search.refits,
        "lives_lost": len(deaths),
        "checkpoints_dropped": len(route) - len(course),
        "changes_waived": len(waived),
        "workers": search.workers,
    }
    return Demonstration(
        actions + waiting,
        task.seed,
        *search.why_it_stopped(),
        steps=steps,
        route=replace(route, course=course),
        figures=figures,
        cursors=marks.tolist(),
        settings=asdict(search.settings),
    )
