"""Every kind of action is played, written and replayed as the game's own."""

import shutil

import numpy as np
import onnxruntime
import pytest
from corridor import RIGHT, STAY, Corridor, corridor_route
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from stable_baselines3 import PPO

import playalong as pa
from playalong.agents.distilled.dagger import DistilSettings
from playalong.agents.distilled.student import Student

SPACES = {
    "from -1": (Discrete(3, start=-1), lambda action: action == -1),
    "from 5": (Discrete(2, start=5), lambda action: action == 6),
    "float64": (Box(-0.1, 0.1, (1,), np.float64), lambda action: action[0] > 0.03),
    "one number": (Box(-0.5, 0.5, ()), lambda action: action > 0.2),
    "a matrix": (Box(-1, 1, (2, 1)), lambda action: action[1, 0] > 0.5),
    "whole numbers": (Box(0, 4, (2,), np.int32), lambda action: action[0] > 2),
    "switches": (MultiDiscrete([2, 3], start=[0, 1]), lambda action: action[1] == 3),
    "buttons": (MultiBinary(9), lambda action: action[7]),
}


@pytest.fixture(autouse=True)
def short_games(monkeypatch):
    """An untrained agent may stand still, and the corridor has no time limit."""
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 20)


def game_with(name):
    class Strict(Corridor):
        action_space, moves = SPACES[name][0], staticmethod(SPACES[name][1])

        def step(self, action):
            assert self.action_space.contains(action), action
            return super().step(RIGHT if self.moves(action) else STAY)

    return Strict


@pytest.mark.parametrize("name", SPACES)
def test_follows_actions_replay_from_anywhere_and_an_agents_stay_in_the_space(name, tmp_path):
    game = game_with(name)
    found = pa.follow(corridor_route(), game, tmp_path / "f", steps=3000)
    moved = shutil.copy(tmp_path / "f" / "actions.txt", tmp_path / "moved.txt")
    assert pa.record(game, tmp_path / "a.mkv", actions=moved).score == found.score == 10
    assert pa.record(game, tmp_path / "b.mkv", actions=found.actions).score == 10
    pa.imitate(found.route, game, tmp_path / "run", steps=64, envs=2)
    agent, env = pa.load_agent(tmp_path / "run"), game()
    observation = env.reset()[0]
    for _ in range(5):
        observation = env.step(agent.act(observation))[0]


def test_the_onnx_policy_gives_the_actions_of_predict(tmp_path, monkeypatch):
    def overshooting(student, sharpness):
        model = fold(student, sharpness)
        model.policy.action_net.bias.data += 5
        return model

    game, quick = game_with("float64"), DistilSettings(games=2, round_steps=16, batch_size=16)
    fold = Student.folded
    monkeypatch.setattr(Student, "folded", overshooting)
    pa.imitate(corridor_route(), game, tmp_path / "run", steps=64, envs=2)
    made = pa.distil(tmp_path / "run", tmp_path / "plain", env=game, steps=64, settings=quick)
    pictures = np.random.default_rng(0).integers(256, size=(8, 4, 84, 84), dtype=np.uint8)
    stock = PPO.load(made.policy).predict(pictures, deterministic=True)[0]
    (ours,) = onnxruntime.InferenceSession(made.onnx).run(None, {"pictures": pictures})
    np.testing.assert_allclose(ours, stock, atol=1e-4)
    assert stock.min() == pytest.approx(0.1) and all(map(game.action_space.contains, ours))


def test_follows_actions_are_replayed_from_its_seed(tmp_path):
    class Seeded(Corridor):
        def reset(self, *, seed=None, options=None):
            self.is_locked = seed != 5
            return super().reset(seed=seed)

        def step(self, action):
            return super().step(STAY if self.is_locked else action)

    pa.follow(corridor_route(), Seeded, tmp_path / "f", seed=5, steps=3000)
    assert pa.record(Seeded, tmp_path / "a.mkv", actions=tmp_path / "f" / "actions.txt").score == 10
