import numpy as np
import pytest
from hall import RIGHT, STAY, USE, Hall, hall_route

import playalong as pa
from playalong.agents.failures import diagnose
from playalong.agents.training import Training
from playalong.games.maker import GameMaker

WITH_THE_KEY = [RIGHT] * 7 + [USE]


@pytest.mark.parametrize(
    ("cause", "actions"),
    [
        ("died", WITH_THE_KEY + [RIGHT] * 9),
        ("stalled", WITH_THE_KEY + [STAY] * 60),
        ("unpaid", [RIGHT] * 13 + [STAY] * 13 + [RIGHT] * 20 + [STAY] * 60),
    ],
)
def test_each_way_of_failing_is_told_from_the_others(cause, actions):
    route, settings = hall_route(), pa.AgentSettings(envs=1, reward_only=True)
    games = Training(GameMaker(Hall), pa.CheckpointReward(route), settings).learner().curriculum
    games.reset()
    infos = (games.step(np.array([action]))[3][0] for action in actions)
    (stretch,) = diagnose([next(info["finished"] for info in infos if "finished" in info)], route)
    assert (stretch.tries, stretch.failure_rate, getattr(stretch, cause)) == (1, 1, 1)
    assert stretch.unpaid_for == ("a required event did not happen" if cause == "unpaid" else "")
