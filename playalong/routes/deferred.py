"""A route that is planned when it is first used.

Fitting a featurizer takes several times as long as decoding a short clip, and whoever wants only
the actions needs none. So `follow` saves the demonstration in the route's place.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from playalong.core.errors import InputError
from playalong.core.locks import cache_folder
from playalong.core.storage import PathLike, atomic_folder, reading, write_description
from playalong.datasets.registration.register import DrawnVideo
from playalong.demos.demonstration import Demonstration
from playalong.demos.saved import load_beside, save_beside
from playalong.featurizers.scenery import SceneryFeaturizer
from playalong.games.maker import GameMaker
from playalong.routes.drawn import EVENLY, with_drawn_route
from playalong.routes.route import Route

_PLANNER_VERSION = 1  # raise it whenever a demonstration would give another route


@dataclass(frozen=True, eq=False)
class DeferredRoute:
    """All that planning needs: the video's name, the game's description, and the run."""

    name: str
    game: dict[str, Any]
    demonstration: Demonstration

    def save(self, path: PathLike) -> None:
        source = {**self.demonstration.registration, "name": self.name}
        with atomic_folder(path, "route") as folder:
            save_beside(folder, self.demonstration)
            write_description(
                folder, "route", {"deferred": True, "game": self.game, "source": source}
            )

    @classmethod
    def find(cls, path: PathLike) -> "DeferredRoute | None":
        """None if the route at `path` has been planned."""
        with reading(path, "route") as saved:
            if not saved.get("deferred") or (found := load_beside(path)) is None:
                return None
            registration = dict(saved["source"])
            name = registration.pop("name")
            return cls(name, saved["game"], replace(found, registration=registration))

    @cached_property
    def planned(self) -> Demonstration:
        """The demonstration with its route. That is kept in the cache, since every copy of a
        wrapped game opens it again."""
        found = self.demonstration
        run = list(map(int, found.actions)), list(found.video_frames), found.seed, found.is_finer
        key = ascii((_PLANNER_VERSION, self.name, self.game, run))
        entry = cache_folder("routes") / hashlib.sha256(key.encode()).hexdigest()[:24]
        with FileLock(entry.with_suffix(".lock")):
            with suppress(InputError):
                return self._opened(entry)
            maker = GameMaker.for_saved(self.game, None)
            with maker(exact=True) as game:
                found = with_drawn_route(self._route_of, found, game, self.name, found)
            assert found.route is not None
            found.route.save(entry, force=True, demonstration=found)
            return self._opened(entry)

    def _opened(self, entry: Path) -> Demonstration:
        route, placed = Route.load(entry), load_beside(entry)
        assert placed is not None
        return replace(placed, route=route)

    def _route_of(self, video: DrawnVideo) -> Route:
        maker, seed = GameMaker.for_saved(self.game, None), self.demonstration.seed
        with maker() as game:
            try:
                route = Route.from_video(video, env=game.env, seed=seed)
            except InputError:
                route = Route.from_video(video, SceneryFeaturizer(), env=game.env, rule=EVENLY)
        return replace(route, game=self.game)


@dataclass(frozen=True, eq=False)
class DeferredDemonstration(Demonstration):
    """A demonstration whose `route` and `cursors` are planned when either is first read."""

    deferred: DeferredRoute = field(repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if vars(self)["route"] is None:  # so that the properties below are reached
            del vars(self)["route"], vars(self)["cursors"]

    @cached_property  # type: ignore[misc]
    def route(self) -> Route | None:
        return self.deferred.planned.route

    @cached_property  # type: ignore[misc]
    def cursors(self) -> Any:
        return self.deferred.planned.cursors
