"""Routes that are planned from a demonstration's own replay."""

from dataclasses import replace

import numpy as np
import pytest

import playalong as pa
from playalong.demos.saved import load_beside
from playalong.games.maker import GameMaker
from playalong.routes.drawn import with_drawn_route

pytestmark = pytest.mark.expensive


def test_a_change_that_the_replay_itself_is_not_seen_to_make_is_not_required(demo_route):
    featurizer, found = pa.Route.load(demo_route).featurizer, load_beside(demo_route)
    planned = []

    def plan(video):
        """The first change is moved to a corner that stays black."""
        route = pa.Route.from_video(video, featurizer, env=game.env)
        course, never = route.course, {"change_pixels": 0, "change_before": 0, "change_after": 255}
        planned.extend(np.unique(course.change_checkpoints))
        is_first = course.change_checkpoints == planned[0]
        fields = {name: np.where(is_first, to, getattr(course, name)) for name, to in never.items()}
        return replace(route, course=replace(course, **fields))

    with GameMaker("montezuma")(exact=True) as game:
        mended = with_drawn_route(plan, found, game, "run", None).route
    assert len(planned) > 1 and list(mended.course.gates) == planned[1:]
