"""Setting real simulators' states, and steering them through given ones."""

import gymnasium as gym
import numpy as np
import pytest

import playalong as pa
from playalong.followers.steering import Steering, SteeringSettings, Targets
from playalong.games.action_spaces import random_actions
from playalong.games.maker import GameMaker
from playalong.games.states import flat_state


@pytest.mark.parametrize(
    "name",
    [
        "Pendulum-v1",
        "Acrobot-v1",
        "MountainCar-v0",
        "Hopper-v5",
        "LunarLanderContinuous-v3",
        "BipedalWalker-v3",
    ],
)
def test_a_game_that_is_given_anothers_state_takes_its_pose(name):
    one, other = pa.Game(gym.make(name)), pa.Game(gym.make(name))
    one.reset(0, draw=False), other.reset(0, draw=False)
    for action, _ in zip(random_actions(one, np.random.default_rng(0)), range(15), strict=False):
        one.step(action, draw=False)
    wanted, before = one.get_state_vector(), other.get_state_vector()
    other.set_state_vector(wanted)
    assert not np.allclose(before, wanted, atol=1e-2)
    np.testing.assert_allclose(other.get_state_vector(), wanted, atol=1e-5)


def test_a_dict_of_vectors_is_one_state_alone_and_in_a_batch():
    goal, place = np.array([[1.0], [2.0]]), np.array([[3.0, 4.0], [5.0, 6.0]])
    assert flat_state({"place": place, "goal": goal}).tolist() == [[1, 3, 4], [2, 5, 6]]
    assert flat_state({"place": place[0], "goal": goal[0]}).tolist() == [1, 3, 4]


def test_steering_recovers_the_torques_that_made_a_swing():
    torques = np.float32(1.5 * np.sin(np.arange(20) / 3)).repeat(2)[:, None]
    with GameMaker("Pendulum-v1")() as game:
        states = np.array([step.observation for step in game.replay(torques, 1, None)])
        steering = Steering(
            game, Targets(states, np.ones(3), np.arange(3) < 2), 2, SteeringSettings(horizon=4)
        )
        found = [move.action for move in steering.moves(steering.start(1))]
    assert np.abs(np.subtract(found, torques[::2])).mean() < 0.05
