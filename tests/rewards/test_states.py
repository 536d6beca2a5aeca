"""The states reward, on states that are given exactly: a hand's x and y, and a drawer's."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import playalong as pa
from playalong.rewards.trials import as_played, run_trial


def opening(drawer_x, pulled=0.2):
    """The hand goes to the drawer, wherever that is, and pulls it."""
    reach = np.linspace([0, 0.4, drawer_x, 0.7], [drawer_x, 0.7, drawer_x, 0.7], 30)
    pull = np.linspace(reach[-1], [drawer_x, 0.5, drawer_x, 0.7 - pulled], 20)
    return np.vstack([reach, pull, pull[-1:].repeat(10, axis=0)]).astype(np.float32)


def route_of(*videos, errors=(0.005,) * 4):
    reader = pa.StateFeaturizer(32, 32, observation_size=4)
    statistics = {
        "play_mean": [0, 0.4, 0, 0.7],
        "play_spread": [0.08, 0.08, 0.06, 0],
        "reset_spread": [0, 0, 0.06, 0],
        "play_drift": [0.1, 0.1, 0, 0],
        "variation": [0.08] * 4,
        "error": errors,
    }
    for name, values in statistics.items():
        reader.network.get_buffer(name).copy_(torch.tensor(values))
    reader.model.spread.fill_(0.08)
    rule = pa.Rule(every=10)
    made = [pa.Route.from_embeddings(reader.embed_states(v), reader, rule=rule) for v in videos]
    return pa.Route.merged([replace(way, states=v) for way, v in zip(made, videos, strict=True)])


def last_pay(route, states):
    return run_trial(pa.StatesReward(route), as_played(states)).pay[-2]


@pytest.mark.parametrize("filmed", [(0.05,), (-0.04, 0, 0.03, 0.05)])
def test_videos_serve_a_layout_that_none_of_them_shows(filmed):
    route = route_of(*map(opening, filmed))
    elsewhere = opening(-0.15)
    assert last_pay(route, elsewhere) == pytest.approx(last_pay(route, opening(0.05)), rel=0.01)
    to_the_old_place = np.where([True, False, False, False], opening(0.05), elsewhere)
    assert last_pay(route, to_the_old_place) < 0.7 * last_pay(route, elsewhere)


def test_the_reward_rises_with_the_drawer_and_a_miming_arm_earns_little():
    route = route_of(opening(0))
    paid = [last_pay(route, opening(0, pulled)) for pulled in (0, 0.1, 0.2)]
    assert paid[0] < 0.25 * paid[2] and paid[0] < paid[1] < paid[2]
    mimed = next(run for run in pa.audit(route).runs if run["name"] == "a miming arm")
    assert mimed["share"] < 0.5


def test_a_video_of_several_episodes_counts_as_several_videos():
    route = route_of(np.vstack([opening(0), opening(0.05), opening(0)]))
    videos = route.state_videos()
    assert len(videos) == 3 and all(56 <= len(video) <= 60 for video in videos)
    assert last_pay(route, opening(0)[:3]) < 0.25 * last_pay(route, opening(0))


def test_a_misread_anchor_does_not_move_the_place_that_is_rewarded():
    videos = [opening(x) for x in (-0.08, -0.03, 0.03, 0.08)]
    for video, misreading in zip(videos, (0.02, -0.02, -0.02, 0.02), strict=True):
        video[:, 2] += misreading
    route, exact = route_of(*videos), opening(0.1)
    beside = exact + np.float32([0.02, 0, 0, 0])
    assert last_pay(route, beside) < 0.9 * last_pay(route, exact)


def test_a_drawer_that_is_pulled_further_than_was_read_earns_a_little_more():
    route = route_of(opening(0, 0.1))
    read, further, furthest = (last_pay(route, opening(0, far)) for far in (0.1, 0.15, 0.2))
    assert read < further < furthest < 1.25 * read


def test_a_hand_that_ends_wherever_an_unseen_goal_may_lie_is_rewarded_at_the_goal():
    videos = [opening(x) for x in (-0.09, -0.06, -0.03, 0.05)]
    for video in videos:
        video[:, 2] = 0  # as a reader answers where the picture tells it nothing
    route, exact = route_of(*videos, errors=(0.005, 0.005, 0.08, 0.005)), opening(0.1)
    paid = [last_pay(route, exact + np.float32([miss, 0, 0, 0])) for miss in (-0.03, 0, 0.03)]
    assert paid[1] > max(paid[0], paid[2])


def test_where_random_play_ends_episodes_an_ending_must_be_approached_as_the_video_does():
    route, video = route_of(opening(0)), opening(0)
    route.reader.network.get_buffer("play_ends").fill_(1)
    sudden = np.vstack([video[:20], video[-1:]])
    reward, paid = pa.StatesReward(route), []
    for states in (video, sudden):
        reward.begin([0], states[:1], [None])
        for state in states[1:]:
            reward.step([0], [state], [None])
        paid.append(reward.end(reward.progress(0), truncated=False))
    assert paid[1] < 0.5 * paid[0]
