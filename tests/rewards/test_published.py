"""The rewards that ours is compared with, each against its paper's definition."""

import json
import pickle
from itertools import permutations

import numpy as np
import pytest
from corridor import CELLS, DIE, LEFT, RIGHT, STAY, Corridor, corridor_route
from hypothesis import given
from hypothesis import strategies as st

import playalong as pa
from playalong.agents.run import Run
from playalong.rewards.orca import cover
from playalong.rewards.registry import make_reward
from playalong.rewards.transport import transport_cost
from playalong.rewards.trials import run_trial

NAMES = ("orca", "ot", "progress", "goal", "gaifo", "curiosity")
WALK = [RIGHT] * (CELLS - 1)
ROUTE = corridor_route()


def pay(reward, actions):
    return run_trial(reward, pa.Game(Corridor()).replay(actions, 0)).pay


@given(st.integers(0, 999))
def test_coverage_is_the_papers_recurrence(seed):
    chances = np.random.default_rng(seed).uniform(0.01, 1, (6, 5))
    expected, covered = np.zeros(5), np.full(5, -np.inf)
    for row in chances:
        for frame in range(5):
            before = expected[frame - 1] if frame else 1
            expected[frame] = max(expected[frame], before * row[frame])
        covered = cover(covered, np.log(row))
        np.testing.assert_allclose(np.exp(covered), expected)


def test_orca_pays_for_covering_every_frame_in_order():
    raw = pa.OrcaReward(ROUTE, per_frame=False, absorbing_steps=0)
    assert pay(raw, WALK)[-1] == pytest.approx(1, abs=1e-4)
    leaping = pay(raw, [4, RIGHT, RIGHT, RIGHT])[-1]
    assert leaping == pytest.approx(np.exp(-3 * 8 / 7), rel=1e-3)  # three frames at that distance
    assert pay(pa.OrcaReward(ROUTE), [STAY] * 3) == pytest.approx([0] * 3, abs=1e-6)


@given(st.integers(0, 999), st.sampled_from([0, 0.25, 1]))
def test_the_transport_plan_is_the_cheapest_within_the_band(seed, band):
    costs, rows = np.random.default_rng(seed).random((5, 5)), np.arange(5)
    plans = [plan for plan in permutations(rows) if np.abs(plan - rows).max() <= 4 * band]
    assert transport_cost(costs, band) == pytest.approx(min(costs[rows, p].mean() for p in plans))


def test_transport_pays_at_the_end_and_keeps_a_long_episode_in_bounded_memory():
    reward = pa.TransportReward(ROUTE, points=16)
    dawdling = [action for step in WALK for action in (*[STAY] * 39, step)]
    slow = pay(pa.TransportReward(ROUTE, band=1), dawdling)
    assert not any(slow[:-1]) and slow[-1] == pytest.approx(6, abs=0.15)  # all but the last frame
    assert sum(pay(reward, [STAY] * 9)) == pytest.approx(0, abs=1e-5)
    env = pa.ImitationWrapper(Corridor(), ROUTE, reward=reward)
    env.reset()
    for _ in range(500):
        env.step(STAY)
    assert len(pickle.dumps(env.reward.clone_state(0).memory)) < 2 * 16 * 16 * 4 + 200


def test_progress_is_signed_and_standing_still_pays_nothing():
    *onward, still, back = pay(pa.ProgressReward(ROUTE, scale=1), [RIGHT] * 4 + [STAY, LEFT])
    assert onward[1:] == pytest.approx([1] * 3, abs=0.25)  # a seventh of seven checkpoints
    assert still == pytest.approx(0, abs=1e-5) and back == pytest.approx(-onward[-1], abs=1e-5)


def test_the_goal_costs_one_at_the_start_and_dying_is_no_way_out():
    reward = pa.GoalReward(ROUTE, scale=1)
    walking = pay(reward, [STAY, *WALK])
    assert (walking[0], walking[-1]) == pytest.approx((-1, 0), abs=1e-4)
    assert sum(pay(reward, [DIE] * 3)) < sum(walking)


def test_gaifo_learns_to_pay_the_videos_transitions_and_not_the_agents():
    reward = pa.GaifoReward(ROUTE, pairs=16, updates=30)
    pay(reward, [STAY] * 20)
    reward.learn()
    assert pay(reward, [STAY])[0] < 0.2 * np.mean(pay(reward, WALK))


def test_curiosity_tires_of_what_it_has_seen():
    reward = pa.CuriosityReward(ROUTE, frames=8, updates=10)
    for _ in range(3):
        pay(reward, [RIGHT, LEFT] * 4)
        reward.learn()
    seen, *new = pay(reward, WALK)
    assert 10 * seen < min(new)


@pytest.mark.parametrize("name", NAMES)
def test_each_pays_alike_in_a_batch_after_a_restore_and_in_a_worker(name):
    reward = make_reward(name, ROUTE)
    game, sent = pa.Game(Corridor()), pickle.loads(pickle.dumps(reward.without_video()))
    frames = [time_step.picture for time_step in game.replay([RIGHT, RIGHT, LEFT, RIGHT, RIGHT], 0)]
    sent.begin([0, 1], frames[:1] * 2, [3, 3])
    paid = []
    for frame in frames[1:]:
        state = sent.clone_state(0)
        sent.step([0], [frames[0]], [3])
        sent.restore_state(0, state)
        paid.append(sent.step([1, 0], [frames[0], frame], [3, 3])[1])
    paid[-1] += sent.pay_at_end(sent.progress(0))
    assert paid == pytest.approx(pay(reward, [RIGHT, RIGHT, LEFT, RIGHT, RIGHT]), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*failed the audit")
@pytest.mark.parametrize("name", NAMES)
def test_each_trains_an_agent_whose_run_keeps_the_rewards_settings(name, tmp_path):
    pa.imitate(ROUTE, Corridor, tmp_path, steps=128, envs=2, reward=name, ignore_audit=True)
    saved = json.loads((tmp_path / "run.json").read_text())
    assert {"idle", "random", "the video"} <= {run["name"] for run in saved["audit"]["runs"]}
    saved["reward"]["settings"]["scale"] = 7
    (tmp_path / "run.json").write_text(json.dumps(saved))
    reopened = Run.load(tmp_path).reward
    assert reopened.settings.scale == 7
    if name in ("gaifo", "curiosity"):
        assert pay(reopened, WALK) != pay(type(reopened)(ROUTE, scale=7), WALK)  # it has learned
