"""Routes and demonstrations that are given in place of a video."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from playalong.core.errors import InputError
from playalong.core.storage import PathLike, is_saved, reading
from playalong.demos.demonstration import Demonstration
from playalong.demos.saved import load_beside
from playalong.featurizers.loading import FeaturizerSource
from playalong.games.adapter import Game
from playalong.games.lineage import lineage_of
from playalong.games.maker import GameMaker
from playalong.routes.deferred import DeferredRoute
from playalong.routes.route import Route
from playalong.workflows.action_file import require_finished


class Planned(NamedTuple):
    """What training takes: a route and, if one has been found, a demonstration along it."""

    route: Route
    demonstration: Demonstration | None = None


def route_folder(path: PathLike) -> PathLike:
    """A run and a finished search each hold a route. Any other path is returned as it is."""
    if is_saved(path, "search"):
        with reading(path, "search") as saved:
            require_finished(path, saved)
    elif not is_saved(path, "run"):
        return path
    return Path(path, "route")


def load_demonstration(path: PathLike, featurizer: FeaturizerSource | None = None) -> Demonstration:
    """Open the demonstration in a folder that `follow`, `route` or `imitate` wrote.

    Args:
        featurizer: Your own featurizer's code, if the route was made with any.

    Returns it with its `route`. Its actions are ids from `Game.actions`. Raises InputError if the
    folder holds no demonstration.
    """
    folder = route_folder(path)
    if load_beside(folder) is None:
        raise InputError(f"{path}: holds no demonstration; `playalong follow` finds one")
    route, found = opened_folder(folder, featurizer)
    assert found is not None
    return replace(found, route=route)


def opened_folder(folder: PathLike, featurizer: FeaturizerSource | None = None) -> Planned:
    """A saved route, and any demonstration beside it."""
    if (deferred := DeferredRoute.find(folder)) and (route := deferred.planned.route):
        return Planned(route, deferred.planned)
    return Planned(Route.load(folder, featurizer=featurizer), load_beside(folder))


def needs_own_code(route: PathLike) -> bool:
    if DeferredRoute.find(route):
        return False
    with reading(Path(route, "featurizer"), "featurizer") as saved:
        return saved.get("installed_name", saved["method"]) in (None, "module")


def for_game(planned: Planned, game: GameMaker) -> Planned:
    """A route may come from another level, where its demonstration's actions mean nothing."""
    route, found = planned
    with game() as made:
        route.require_game(made)
        source = replace(route.source, lineage=lineage_of(made.env))
    if found is not None:
        is_same = (
            found.found_in == game.identity if found.found_in else route.game == game.description
        )
        found = found if is_same else None
    return Planned(replace(route, source=source, game=game.description), found)


def with_action_ids(found: Demonstration, game: Game) -> Demonstration:
    """`follow` returns the env's own actions, which may be arrays. Only continuous ones stay so."""

    def id_of(action: Any) -> Any:
        if game.is_continuous and np.shape(action) == game.env.action_space.shape:
            return action
        if game.vectors is None or isinstance(action, int | np.integer):
            matches = [int(action)] if np.ndim(action) == 0 and action in game.all_actions else []
        else:
            matches = [at for at, own in enumerate(game.vectors) if np.array_equal(own, action)]
        if not matches:
            raise InputError(f"the demonstration's action {action} is none of {game.name}'s")
        return matches[0]

    return replace(found, actions=list(map(id_of, found.actions)))
