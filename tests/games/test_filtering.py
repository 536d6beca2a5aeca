"""The physics filter, on true positions with a little noise."""

import gymnasium as gym
import numpy as np
import pytest

from playalong.games.filtering import Filter, Readings
from playalong.games.maker import GameMaker

ERRORS = np.array([0.01, 0.01, np.inf])  # a picture shows Pendulum's angle, and not its speed


def swing(pace, pictures=24):
    env = gym.make("Pendulum-v1")
    states = [env.reset(seed=100)[0]]
    for step in range(pace * (pictures - 1)):
        states.append(env.step(np.float32([np.sin(step / 7)]))[0])
    truth = np.array(states)[::pace]
    noise = 0.01 * np.random.default_rng(0).standard_normal(truth.shape)
    return truth, Readings((truth + noise) * [1, 1, 0], ERRORS)


def test_it_gives_the_speeds_that_no_picture_shows():
    truth, readings = swing(4)
    with GameMaker("Pendulum-v1")() as game:
        speeds = np.array([each.state[2] for each in Filter(game).estimates(readings, 4)])
    assert np.abs(speeds - truth[:, 2])[2:].mean() < 0.1 * truth[:, 2].std()


@pytest.mark.parametrize("can_set_state", [True, False])
@pytest.mark.parametrize("pace", [1, 2, 5])
def test_the_true_pace_is_the_least_surprising(pace, can_set_state):
    _, readings = swing(pace)
    with GameMaker("Pendulum-v1")() as game:
        game.can_set_state = can_set_state
        physics = Filter(game)
        surprises = {
            tried: sum(each.surprise for each in physics.estimates(readings, tried))
            for tried in (1, 2, 3, 5, 8)
        }
    assert min(surprises, key=surprises.get) == pace
