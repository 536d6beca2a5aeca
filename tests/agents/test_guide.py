"""Getting a playing agent back on its route, and setbacks that cost no life."""

from dataclasses import replace

import numpy as np
import pytest
from hall import LEFT, RIGHT, STAY, USE, Hall, State, hall_route

import playalong as pa
from playalong.agents.guide import Guide
from playalong.agents.training import Training
from playalong.agents.tuning import PlaySettings
from playalong.games.maker import GameMaker


def guided(actions, settings=PlaySettings()):
    """The route, and the cursor and the pay after each action."""
    route, hall = hall_route(), Hall()
    reward, guide, cursors, paid = pa.CheckpointReward(route), Guide(route, settings), [], []
    reward.begin([0], [hall.reset()[0]], [3])
    for action in actions:
        paid += reward.step([0], [hall.step(action)[0]], [hall.state.lives])
        guide.help(reward.progress(0))
        cursors.append(reward.progress(0).cursor)
    return route, cursors, paid


@pytest.mark.parametrize("moves", [0, 4])
def test_an_agent_that_has_fallen_back_takes_up_the_route_where_it_is(moves):
    there_and_back = [RIGHT] * 7 + [USE] + [RIGHT] * 6 + [LEFT] * 10
    _, cursors, paid = guided(there_and_back + [STAY] * 60, PlaySettings(moves=moves))
    assert cursors[23] == max(cursors) and not any(paid[14:])
    assert (cursors[-1] <= 1) == bool(moves)


def test_a_change_that_it_cannot_make_is_given_up_in_the_end_and_not_paid():
    route, cursors, paid = guided([RIGHT] * 7 + [STAY] * 125)
    key = min(route.course.gates)
    assert cursors[100] <= key < cursors[-1] and not any(paid[7:])


@pytest.mark.parametrize("reward_only", [False, True])
def test_a_display_that_changes_where_the_videos_does_not_costs_something(reward_only):
    route = hall_route()
    route = replace(route, course=route.course.requiring_all_but(()))  # as a search would leave it
    settings = pa.AgentSettings(envs=1, reward_only=reward_only)
    curriculum = (
        Training(GameMaker(Hall), pa.CheckpointReward(route), settings).learner().curriculum
    )
    curriculum.reset()
    (game,), progress = curriculum._games, curriculum.venv.reward.progress(0)
    game.env.unwrapped.state = State(74, 0, True, True)
    progress.hurry(len(route))
    rewards = [curriculum.step(np.array([STAY]))[1][0] for _ in range(2)]
    game.env.unwrapped.state = State(74, 2, True, False)
    rewards.append(curriculum.step(np.array([STAY]))[1][0])
    assert rewards[1:] == [0, 0 if reward_only else pytest.approx(-12 * 0.2)]
