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
    with GameMaker("montezuma")(exact=True) as game:

        def plan(video):
            return pa.Route.from_video(video, featurizer, env=game.env)

        route = with_drawn_route(plan, found, game, "run", None).route
        key, *others = route.course.gates
        course = route.course
        never = {"change_pixels": 0, "change_before": 0, "change_after": 255}  # a black corner
        is_key = course.change_checkpoints == key
        fields = {name: np.where(is_key, to, getattr(course, name)) for name, to in never.items()}
        unmade = replace(route, course=replace(course, **fields))
        mended = with_drawn_route(lambda _: unmade, found, game, "run", None).route
    assert list(mended.course.gates) == others and len(mended) == len(route)
