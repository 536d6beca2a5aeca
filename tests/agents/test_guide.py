"""Getting a playing agent back on its route, and setbacks that cost no life."""

from dataclasses import replace

import numpy as np
import pytest
from hall import END, LEFT, RIGHT, STAY, USE, Hall, RedFinder, hall_route

import playalong as pa
from playalong.agents.guide import Guide
from playalong.agents.training import Training
from playalong.agents.tuning import PlaySettings
from playalong.core.frames import to_grey
from playalong.games.maker import GameMaker


def guided(actions, settings=PlaySettings(), route=None, hall=None):
    """The route, and the cursor and the pay after each action."""
    route, hall = route or hall_route(), hall or Hall()
    reward, cursors, paid = pa.CheckpointReward(route), [], []
    guide = Guide(reward, 0, settings)
    reward.begin([0], [hall.reset()[0]], [3])
    for action in actions:
        paid += reward.step([0], [hall.step(action)[0]], [hall.state.lives])
        guide.help()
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


class TwoRooms(Hall):
    """Past the hall's end is a brighter one, where a trap sends the avatar back to the first."""

    def reset(self, **options):
        self.is_beyond = False
        return super().reset(**options)

    def draw(self):
        frame = super().draw()
        frame[20:45] = 200 * self.is_beyond
        return frame

    def step(self, action):
        is_trapped, state = self.is_beyond and action == USE, self.state
        if is_trapped or state.x == END:
            self.is_beyond = not is_trapped
            self.state = state._replace(x=6, lives=state.lives - is_trapped)
        return super().step(action)


def test_an_agent_that_respawns_in_another_room_is_placed_there_at_once():
    actions = [RIGHT] * 13 + [STAY] * 13 + [RIGHT] * 32
    hall = TwoRooms()
    frames = [hall.reset()[0], *(hall.step(action)[0] for action in actions)]
    route = pa.Route.from_video(np.array(frames), RedFinder())
    _, cursors, paid = guided([*actions, USE, RIGHT, RIGHT], route=route, hall=hall)
    assert cursors[len(actions) - 1] == len(route) and route.course.visits[-1] == 1
    assert cursors[-1] <= 2 and not any(paid[len(actions) :])


@pytest.mark.parametrize("is_the_opening", [False, True])
def test_a_respawn_at_the_games_start_begins_the_route_again_and_is_not_paid(is_the_opening):
    walk = [RIGHT] * 7 + [USE] + [RIGHT] * 6 + [STAY] * 12 + [RIGHT] * 32
    hall = TwoRooms()
    frames = np.array([hall.reset()[0], *(hall.step(action)[0] for action in walk)])
    opening = to_grey(frames[:1])[0] if is_the_opening else np.zeros((105, 80), np.uint8)
    route = replace(pa.Route.from_video(frames, RedFinder()), idle_view=opening)
    reward, places, paid = pa.CheckpointReward(route), [], []
    reward.begin([0], [hall.reset()[0]], [3])
    for action in [*walk, USE, STAY, *[RIGHT] * 5]:
        paid += reward.step([0], [hall.step(action)[0]], [hall.state.lives])
        places.append((reward.progress(0).cursor, reward.progress(0).passed))
    died, after = places[len(walk) : len(walk) + 2]
    assert died == (len(route), len(route)) and not any(paid[len(walk) :])
    assert after == ((0, 0) if is_the_opening else died)


def test_an_agent_that_has_reached_nothing_is_not_placed_where_the_route_comes_back():
    hall = TwoRooms()
    actions = [RIGHT] * 13 + [STAY] * 13 + [RIGHT] * 32 + [USE] + [RIGHT] * 4
    frames = [hall.reset()[0], *(hall.step(action)[0] for action in actions)]
    route = pa.Route.from_video(np.array(frames), RedFinder(), rule=pa.Rule(cut_loops=False))
    route = replace(route, course=route.course.take(np.flatnonzero(route.course.visits > 0)))
    assert route.course.visits[-1] > route.course.visits[0]
    assert not any(guided([RIGHT] + [STAY] * 70, route=route, hall=hall)[1])


def test_an_episode_may_wait_as_long_as_the_video_does():
    hall = Hall()
    actions = [RIGHT] * 5 + [STAY] * 100 + [RIGHT] * 5
    frames = [hall.reset()[0], *(hall.step(action)[0] for action in actions)]
    reward = pa.CheckpointReward(pa.Route.from_video(np.array(frames), RedFinder()))
    curriculum = Training(GameMaker(Hall), reward, pa.AgentSettings(envs=1)).learner().curriculum

    def first_end(actions):
        curriculum.reset()
        return [curriculum.step(np.array([action]))[2][0] for action in actions].index(True)

    assert first_end([STAY] * 200) == 59
    assert 105 < first_end([RIGHT] * 5 + [STAY] * 200) < 150
