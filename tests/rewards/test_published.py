"""The rewards that ours is compared with, each against its paper's definition."""

import json
import pickle
from dataclasses import replace
from itertools import permutations
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from corridor import CELLS, DIE, LEAP, LEFT, RIGHT, STAY, Corridor, corridor_route
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from stable_baselines3.common.vec_env import DummyVecEnv

import playalong as pa
from playalong.agents.run import Run
from playalong.featurizers.baselines import PixelFeaturizer
from playalong.featurizers.tcc import cycle_back
from playalong.featurizers.timerewarder import expected_gaps, two_hot_losses
from playalong.rewards.orca import cover
from playalong.rewards.registry import make_reward
from playalong.rewards.transport import TransportSettings, step_costs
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
def test_the_transport_plan_is_nearly_the_cheapest_within_the_band(seed, band):
    costs, rows = np.random.default_rng(seed).random((5, 5)), np.arange(5)
    plans = [plan for plan in permutations(rows) if np.abs(plan - rows).max() <= 5 * band]
    shares = step_costs(costs, TransportSettings(band=band, context=1))
    assert shares.mean() == pytest.approx(min(costs[rows, p].mean() for p in plans), abs=0.02)


def test_transport_charges_each_step_its_own_share_with_the_next_steps_as_context():
    swapped = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 0.5]])  # the first two steps are out of order
    free, strict = (TransportSettings(band=band, context=1) for band in (1, 0))
    assert step_costs(swapped, free) == pytest.approx([0, 0, 0.5], abs=1e-3)
    assert step_costs(swapped, strict) == pytest.approx([1, 1, 0.5])
    assert step_costs(swapped, replace(strict, context=2)) == pytest.approx([1, 0.75, 0.5])


def test_transport_revises_a_late_run_and_pays_nothing_for_standing_still():
    reward = pa.TransportReward(ROUTE, scale=1, band=1, context=1, absorbing_steps=0)
    assert pay(reward, WALK) == pytest.approx([1] * 7, abs=1e-3)
    # It is never where the video is at that time, but it passes all frames but the last.
    assert pay(reward, [STAY, *WALK[1:]]) == pytest.approx([0, *[1] * 6], abs=0.02)
    assert pay(pa.TransportReward(ROUTE), [STAY] * 9) == pytest.approx([0] * 9, abs=1e-5)


def test_transport_takes_the_nearest_of_videos_of_different_lengths():
    route = replace(ROUTE, branches=(corridor_route([0, 4, 7]),))
    leaping = [STAY, LEAP, STAY, STAY, STAY, LEAP]
    assert sum(pay(pa.TransportReward(route), leaping)) > sum(
        pay(pa.TransportReward(ROUTE), leaping)
    )


def test_transport_keeps_a_long_episode_in_bounded_memory():
    env = pa.ImitationWrapper(Corridor(), ROUTE, reward=pa.TransportReward(ROUTE, points=4))
    env.reset()
    for _ in range(500):
        env.step(STAY)
    assert len(pickle.dumps(env.reward.clone_state(0).memory)) < 4 * 4 * 4 + 100


class OnlyStays(gym.ActionWrapper):
    def action(self, action):
        return STAY


class Hindsight(pa.Reward):
    """Pays nothing at first, and in the end each step's number."""

    def pay(self, episodes):
        for progress in episodes:
            progress.memory["steps"] = progress.memory.get("steps", 0) + 1
        return [0.0] * len(episodes)

    def revise(self, progress):
        return range(1, progress.memory["steps"] + 1)


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_training_shares_out_a_revised_reward_over_the_episodes_steps(algorithm):
    games = DummyVecEnv([lambda: gym.wrappers.TimeLimit(OnlyStays(Corridor()), 5)] * 2)
    envs = pa.VecImitationWrapper(games, ROUTE, reward=Hindsight)
    model = pa.make_agent(envs, algorithm=algorithm, steps_per_update=8, gamma=1e-9, seed=0)
    model.learn(32)
    if algorithm == "dqn":
        assert model.replay_buffer.rewards[:15, 0].tolist() == [1, 2, 3, 4, 5] * 3
    else:  # the second rollout begins three steps into an episode, and ends one step into another
        assert model.rollout_buffer.rewards[:, 0] == pytest.approx(
            [4, 5, 1, 2, 3, 4, 5, 0], abs=1e-6
        )


def test_a_wrapper_pays_all_revisions_on_the_last_step():
    env = pa.ImitationWrapper(Corridor(), ROUTE, reward=Hindsight)
    env.reset()
    assert [env.step(action)[1] for action in WALK] == [0] * 6 + [28]


@pytest.mark.parametrize("name", ["checkpoints", *NAMES[:-1]])
def test_the_discounted_return_ranks_imitation_above_idling_dying_and_putting_off_the_win(name):
    reward = make_reward(name, ROUTE)
    others = [STAY] * 150, [DIE] * 3, [RIGHT] * 3 + [DIE] * 3, [*WALK[1:], *[STAY] * 150]
    for _ in range(20 if name == "gaifo" else 0):
        for actions in others:
            pay(reward, actions[:20])
        reward.learn()
    best, *rest = (np.polyval(pay(reward, actions)[::-1], 0.97) for actions in (WALK, *others))
    assert best > max(rest)


@pytest.mark.parametrize("name", ["orca", "goal"])
@pytest.mark.parametrize("gamma", [0.9, 0.985])
def test_dying_is_worth_as_much_as_idling_at_the_agents_own_discount(name, gamma):
    envs = pa.VecImitationWrapper(DummyVecEnv([Corridor] * 2), ROUTE, reward=name)
    pa.make_agent(envs, gamma=gamma)
    endings = [DIE] * 3, [STAY] * 600
    dying, idling = (pay(envs.reward.fresh(), [RIGHT] * 3 + end) for end in endings)
    idling += idling[-1:] * 600  # the corridor has a time limit
    assert np.polyval(dying[::-1], gamma) == pytest.approx(np.polyval(idling[::-1], gamma), 0.02)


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
    reward = pa.GaifoReward(ROUTE, pairs=16, updates=30, absorbing_steps=0)
    pay(reward, [STAY] * 20)
    reward.learn()
    assert pay(reward, [STAY])[0] < 0.2 * np.mean(pay(reward, WALK))


def test_gaifo_learns_that_dying_is_worse_than_waiting_where_the_video_waits():
    route = replace(ROUTE, frames=ROUTE.frames[[0, *[1] * 8, *range(2, CELLS)]])
    reward = pa.GaifoReward(route, scale=1, absorbing_steps=1, updates=100)
    at_the_wait = SimpleNamespace(truncated=False, last_seen=reward.videos()[0][1])
    for _ in range(3):
        pay(reward, [RIGHT, *[STAY] * 8])
        reward.pay_at_end(at_the_wait)
        reward.learn()
    assert reward.pay_at_end(at_the_wait) < 0.2 * pay(reward, [RIGHT, STAY])[1]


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
    progress = sent.progress(0)
    paid[-1] += sent.end(progress, truncated=False) - sum(progress.revisions)
    paid = np.add(paid, progress.revisions or 0)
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


class Scalar(pa.FunctionFeaturizer):
    """The lit cell's number, from 1. On the unit sphere, nothing would be left of it."""

    def __init__(self, width=CELLS, height=1):
        super().__init__(lambda frames: 1.0 + frames[:, 0, :, :1].argmax(1), width, height)


def test_the_goal_is_the_papers_squared_distance_between_raw_embeddings():
    route = pa.Route.from_video(ROUTE.frames, Scalar(), rule=pa.Rule(every=1, landmarks=False))
    expected = [-(((7 - cell) / 7) ** 2) for cell in range(1, 8)]
    assert pay(pa.GoalReward(route, scale=1), WALK) == pytest.approx(expected, abs=1e-5)


def test_the_two_hot_target_is_shared_by_the_nearest_bins_and_has_the_gap_as_its_mean():
    chances = torch.tensor([[1e-9, 1e-9, 0.75, 0.25, 1e-9]])  # on -1, -0.5, 0, 0.5 and 1
    entropy = -(0.75 * np.log(0.75) + 0.25 * np.log(0.25))
    assert two_hot_losses(chances.log(), torch.tensor([0.125])) == pytest.approx(entropy)
    assert expected_gaps(chances.log()) == pytest.approx(0.125)


def test_a_cycle_goes_through_the_soft_neighbour_as_in_the_paper():
    home, away = np.array([0.0, 1.0]), np.array([0.0, 2.0])
    neighbours = softmax(-((home[:, None] - away) ** 2) / 0.5, axis=1) @ away
    expected = softmax(-((neighbours[:, None] - home) ** 2) / 0.5, axis=1)
    found = cycle_back(torch.tensor(home[:, None]), torch.tensor(away[:, None]), 0.5)
    np.testing.assert_allclose(found, expected)


def test_gaifo_pays_minus_the_log_of_the_chance_that_a_step_is_the_agents():
    reward = pa.GaifoReward(ROUTE, scale=1, absorbing_steps=0)
    torch.nn.init.zeros_(reward.network[-1].weight)
    torch.nn.init.constant_(reward.network[-1].bias, np.log(3))  # D is 3/4
    assert pay(reward, [RIGHT]) == pytest.approx([np.log(4)])


class EveryOtherStep(PixelFeaturizer):
    hold = 2

    def _embed(self, stacks):
        return super()._embed(stacks[:, -1:])


def test_an_agent_that_repeats_actions_is_compared_with_the_video_at_its_own_pace():
    route = replace(ROUTE, featurizer=EveryOtherStep(), frames=ROUTE.frames[[0, 1, 2, 3, 4, 4, 4]])
    strict = {"scale": 1, "band": 0, "context": 1, "absorbing_steps": 0}
    held = pa.TransportReward(route, **strict).held()
    frames = route.frames[[1, 3, 4]]  # three steps cover its six
    held.begin([0], frames[:1] * 0, [3])
    assert np.mean([held.step([0], [frame], [3]) for frame in frames]) == pytest.approx(1, abs=1e-3)
    adversary = pa.GaifoReward(route).held()
    (video,) = adversary.videos()
    assert (adversary._shown == np.hstack([video[0], video[2]])).all(axis=1).any()
    assert not (adversary._shown == np.hstack([video[0], video[1]])).all(axis=1).any()


@pytest.mark.parametrize("name", ["orca", "ot"])
def test_a_reward_that_depends_on_time_shows_the_policy_the_time_and_no_hints(name):
    envs = pa.AgentObservations(pa.VecImitationWrapper(DummyVecEnv([Corridor]), ROUTE, reward=name))
    envs.reset()
    seen = [envs.step(np.array([action]))[0] for action in (RIGHT, RIGHT, STAY)]
    assert [each["hints"][0, -1] for each in seen] == pytest.approx([1 / 7, 2 / 7, 3 / 7])
    assert not any(each["checkpoint"].any() for each in seen)
