"""Catching up with a route, and several videos in one."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hall import KEY, Hall, hall_route
from hall import State as HallState
from hypothesis import given
from hypothesis import strategies as st

import playalong as pa
from playalong.datasets.video.encode import write_video
from playalong.featurizers.baselines import PixelFeaturizer
from playalong.rewards.trials import run_trial, watched

# Two ways from 0 to 23. They share 0 to 3, and 20 to 23.
HIGH = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 21, 22, 23]
LOW = [0, 1, 2, 3, 11, 12, 13, 14, 15, 20, 21, 22, 23]
ON = [20, 21, 22, 23, 24, 25, 26]


def film(cells):
    frames = np.zeros((len(cells), 64, 64, 3), np.uint8)
    for frame, (row, column) in zip(frames, (divmod(cell, 8) for cell in cells), strict=True):
        frame[8 * row : 8 * row + 8, 8 * column : 8 * column + 8] = 255
    return frames


class Board(gym.Env):
    """An action lights that cell."""

    observation_space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)
    action_space = gym.spaces.Discrete(30)

    def reset(self, *, seed=None, options=None):
        return film([0])[0], {}

    def step(self, action):
        return film([action])[0], 0, action == 29, False, {}


def route_of(*ways, **rule):
    rule = pa.Rule(landmarks=False, **rule)
    return pa.Route.from_video([film(way) for way in ways], PixelFeaturizer(), rule=rule)


def earned(route, cells):
    return sum(run_trial(pa.CheckpointReward(route), watched(film(cells))).pay)


def test_a_run_that_misses_more_than_the_look_ahead_catches_up():
    assert earned(route_of(HIGH, catch_up=0), LOW) == 3
    assert earned(route_of(HIGH), LOW) == 3 + 2  # from the third in a row
    assert earned(route_of(HIGH), [0, 23, 22, 21, 20, 10, 9]) == 0
    assert earned(route_of(HIGH), [0, 20, 20, 20, 8, 22]) == 0


@pytest.mark.parametrize("has_key", [False, True])
def test_catching_up_passes_no_key(has_key):
    route, hall = hall_route(), Hall()
    route, frames = replace(route, rule=replace(route.rule, look_ahead=1)), []
    for x in (6, *range(KEY, 50, 2)):
        hall.state = HallState(x=x, has_key=has_key and x >= KEY)
        frames.append(hall.draw())
    reached = run_trial(pa.CheckpointReward(route), watched(frames)).reached
    assert (reached > min(route.course.gates)) == has_key


def test_each_way_is_paid_in_full_and_what_they_share_once():
    route = route_of(LOW, HIGH)
    assert (len(route), [len(branch) for branch in route.branches]) == (14, [12])
    assert (earned(route, HIGH), earned(route, LOW)) == (14, 12)
    assert earned(route, HIGH + LOW + HIGH) == 14


def test_one_way_leads_into_another_that_goes_further():
    route = route_of(HIGH + ON[4:], LOW)
    assert earned(route, LOW + ON[4:]) == 12 + 3


BOTH = route_of(HIGH, LOW)


@given(st.lists(st.sampled_from([HIGH, LOW, HIGH[6:], LOW[:6], LOW[::-1], ON]), max_size=5))
def test_no_place_is_paid_twice(stretches):
    cells = [0, *(cell for stretch in stretches for cell in stretch)]
    pay = run_trial(pa.CheckpointReward(BOTH), watched(film(cells))).pay
    paid_at = [cell for cell, paid in zip(cells, pay, strict=True) if paid]
    assert len(paid_at) == len(set(paid_at))


def test_wrappers_take_a_list_and_a_merged_route_reopens(tmp_path):
    route_of(HIGH).save(tmp_path / "high")
    env = pa.ImitationWrapper(Board(), [tmp_path / "high", route_of(LOW)])
    env.route.save(tmp_path / "both")
    for paying in (env, pa.ImitationWrapper(Board(), tmp_path / "both")):
        paying.reset()
        assert sum(paying.step(cell)[1] for cell in LOW) == 12
    other = replace(route_of(LOW), game={"id": "Other-v0", "arguments": {}})
    with pytest.raises(pa.InputError, match="different games: Board-v0, Other-v0"):
        pa.Route.merged([replace(other, game={"id": "Board-v0"}), other])


def test_the_commands_take_several_videos(cli, tmp_path):
    game = pa.Game(Hall())
    for name, length in (("long", 14), ("short", 9)):
        frames = [time_step.picture for time_step in game.replay([1] * length, 0)]
        write_video(tmp_path / f"{name}.mkv", frames, 15)
    videos = (tmp_path / "short.mkv", tmp_path / "long.mkv")
    flags = ("--env", "hall:Hall", "--featurizer", "pixels", "--steps", 64, "--envs", 2, "--json")
    flags += ("--ignore-audit",)  # plain pixels follow the hall's laser, and so tell the time
    made = cli("imitate", *videos, *flags, "--out", tmp_path / "run").figures["route"]
    assert made["source"]["name"].endswith("long.mkv")
    assert [way["name"][-9:] for way in made["branches"]] == ["short.mkv"]
    assert len(pa.load_agent(tmp_path / "run").episodes.reward.route.branches) == 1
    with pytest.raises(pa.InputError, match="one video"):
        pa.follow(videos, Hall, tmp_path / "follow")
