"""Getting a playing agent back on its route, and setbacks that cost no life."""

from dataclasses import replace

import numpy as np
import pytest
from hall import END, LEFT, RIGHT, STAY, USE, Hall, RedFinder, State, hall_route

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


@pytest.mark.parametrize("reward_only", [False, True])
def test_a_display_that_changes_where_the_videos_does_not_costs_something(reward_only):
    route = hall_route()
    route = replace(route, course=route.course.requiring_all_but(()))  # as a search would leave it
    settings, halls = pa.AgentSettings(envs=1, reward_only=reward_only), []
    maker = GameMaker(lambda: halls.append(Hall()) or halls[-1])
    curriculum = Training(maker, pa.CheckpointReward(route), settings).learner().curriculum
    curriculum.reset()
    halls[0].state = State(74, 0, True, True)
    curriculum.venv.reward.skip_to(0, len(route))
    rewards = [curriculum.step(np.array([STAY]))[1][0] for _ in range(2)]
    halls[0].state = State(74, 2, True, False)
    rewards.append(curriculum.step(np.array([STAY]))[1][0])
    assert rewards[1:] == [0, 0 if reward_only else pytest.approx(-12 * 0.2)]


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


class SlowToDie(Hall):
    """`USE` freezes the game, and some steps later costs a life."""

    def __init__(self, pause):
        super().__init__()
        self.pause = pause

    def reset(self, **options):
        self.frozen = 0
        return super().reset(**options)

    def step(self, action):
        self.frozen += bool(self.frozen or action == USE)
        if 0 < self.frozen <= self.pause:
            return self.draw(), 0, False, False, {"lives": self.state.lives}
        self.state = self.state._replace(lives=self.state.lives - bool(self.frozen))
        self.frozen = 0
        return super().step(action)


@pytest.mark.parametrize(("pause", "ending"), [(70, ("life lost", 71)), (500, ("stalled", 120))])
def test_a_game_that_freezes_before_it_takes_a_life_is_waited_for(pause, ending):
    maker, reward = GameMaker(lambda: SlowToDie(pause)), pa.CheckpointReward(hall_route())
    curriculum = Training(maker, reward, pa.AgentSettings(envs=1)).learner().curriculum
    curriculum.reset()
    infos = (curriculum.step(np.array([USE]))[3][0] for _ in range(200))
    episode = next(info["finished"] for info in infos if "finished" in info)
    assert (episode.ending, episode.steps) == ending
