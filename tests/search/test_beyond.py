import numpy as np
import pytest
from hall import LEVER, RIGHT, USE, Hall, RedFinder

import playalong as pa
from playalong.core.budget import Budget
from playalong.workflows.beyond import extended
from playalong.workflows.inputs import Inputs


def short_route():
    hall = Hall()
    frames = [hall.reset()[0], *(hall.step(a)[0] for a in [RIGHT] * 7 + [USE] + [RIGHT] * 5)]
    short = pa.Route.from_video(np.array(frames), RedFinder())
    short.source["minutes"] = 2
    return short


def test_exploring_extends_a_route_past_the_laser_to_points_that_the_video_lacks():
    short = short_route()
    longer = extended(short, Inputs.checked(short, Hall), Budget(steps=6000), 1)
    assert (longer.source["beyond"]["video_score"], longer.source["beyond"]["score"]) == (0, 50)
    assert 2 <= longer.source["minutes"] < 5
    assert short.course.positions[:, 0].max() < LEVER - 10 < longer.course.positions[:, 0].max()
    moments = list(pa.Game(Hall()).replay(longer.scouted_actions, 0))
    assert sum(moment.reward for moment in moments) == 50 and moments[-1].lives == 3


def test_exploring_that_finds_nothing_keeps_the_route_and_counts_its_minutes():
    short, budget = short_route(), Budget(steps=1)
    budget.charge(60)
    kept = extended(short, Inputs.checked(short, Hall), budget, 1)
    assert kept.course is short.course and 3 <= kept.source["minutes"] < 6


def test_exploring_is_refused_with_reward_only():
    with pytest.raises(pa.InputError, match="choose one"):
        pa.AgentSettings(explore=True, reward_only=True)
