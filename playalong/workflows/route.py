"""`playalong route`: from a video to a route that has been tried in the game."""

from dataclasses import asdict, replace
from typing import Any

from playalong.agents.scouting import scout
from playalong.budget import Budget
from playalong.datasets.screens import has_snapshots
from playalong.envs.games import make_game
from playalong.errors import require_seed
from playalong.featurizers.registry import load_featurizer
from playalong.routes.route import Route
from playalong.routes.rule import Rule
from playalong.storage import PathLike, check_folder_is_free
from playalong.visualize.report import render_report
from playalong.workflows.audit import examine

DEFAULT_MINUTES = 1.5
_FULL_EFFORT_MINUTES, _FULL_EFFORT_STEPS = 0.8, 20_000
_LEAST_EFFORT = 0.35
_CLOSING_SECONDS = 8  # for the audit and the report


def make_route(
    video: Any,
    env: str,
    budget: Budget,
    *,
    featurizer: PathLike | None = None,
    rule: Rule | None = None,
    seed: int = 0,
) -> Route:
    """Register, fit and scout. The budget's minutes cover all three; its steps, the scouting."""
    shares = [1.0, (budget.minutes or 1e9) / _FULL_EFFORT_MINUTES]
    effort = max(_LEAST_EFFORT, min(*shares, (budget.steps or 1e9) / _FULL_EFFORT_STEPS))
    given = None if featurizer is None else load_featurizer(featurizer)
    with make_game(env) as game:
        route = Route.from_video(video, given, env=game, rule=rule, seed=seed, effort=effort)
    with make_game(env, exact=True) as game:
        if has_snapshots(game):
            route = scout(route, game, budget, seed=seed)
    return replace(route, source={**route.source, "minutes": round(budget.seconds_spent / 60, 2)})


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
    }


def route(
    video: Any,
    env: str,
    out: PathLike,
    *,
    featurizer: PathLike | None = None,
    rule: Rule | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
) -> dict[str, Any]:
    """Make a route, audit it briefly, and save it with its report."""
    require_seed(seed)
    budget = Budget.requested(minutes, steps, DEFAULT_MINUTES)
    budget = budget.less(_CLOSING_SECONDS)
    check_folder_is_free(out, "route", force)
    made = make_route(video, env, budget, featurizer=featurizer, rule=rule, seed=seed)
    audit, scouted = examine(made, env, quick=True, seed=seed)
    made.save(out, force=force, report=render_report(made, asdict(audit), scouted))
    return {"route": str(out), **route_figures(made), "audit": asdict(audit)}
