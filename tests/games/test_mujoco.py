"""Real MuJoCo envs, drawn in software."""

import gc

import gymnasium as gym
import numpy as np
import pytest

from playalong.games.maker import GameMaker

SMALL = {"render_mode": "rgb_array", "width": 64, "height": 64}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log into the working folder


@pytest.mark.parametrize("name", ["Hopper-v5", "Ant-v5"])
def test_a_snapshot_restores_the_state_the_reward_and_a_moving_picture(name, capfd):
    maker = GameMaker(gym.make(name, **SMALL))
    with maker() as game:
        game.reset(0)
        game.step(1)
        snapshot, runs = game.snapshot(), []
        for _ in range(2):
            game.restore(snapshot)
            runs.append([game.step(2) for _ in range(6)])
            game.reset(1)
    for one, other in zip(*runs, strict=True):
        assert one.reward == other.reward and np.array_equal(one.observation, other.observation)
        assert np.array_equal(one.picture, other.picture)
    assert not np.array_equal(runs[1][0].picture, runs[1][-1].picture)
    assert maker.description == {"id": name, "arguments": {"width": 64, "height": 64}}
    gc.collect()
    assert "Traceback" not in capfd.readouterr().err


def test_closing_one_game_leaves_anothers_picture_alone():
    maker = GameMaker(lambda: gym.make("Hopper-v5", **SMALL))
    with maker.bare() as game:
        before = game.reset(0).picture.copy()
        with maker.bare() as other:
            other.reset(0)
        del other
        gc.collect()
        assert np.array_equal(game.reset(0).picture, before)
