"""Real MuJoCo envs, drawn in software."""

import gc

import gymnasium as gym
import numpy as np
import pytest

import playalong as pa
from playalong.core.frames import FrameFormat
from playalong.datasets.video.decode import read_frames
from playalong.games.maker import GameMaker
from playalong.routes.reading import find_camera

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


def test_the_videos_camera_is_found_and_the_envs_own_is_left_as_it_was():
    with pa.Game(gym.make("Hopper-v5", camera_name="track", **SMALL)) as filmed:
        tracked = filmed.reset(3).picture[None].copy()
    with pa.Game(gym.make("Hopper-v5", **SMALL)) as game:
        before, size = game.reset(0).picture.copy(), FrameFormat(32, 32)
        assert find_camera(tracked, game, size) == "track"
        assert find_camera(before[None], game, size) is None
        assert np.array_equal(game.reset(0).picture, before)


def test_with_no_way_to_draw_the_error_names_the_package(monkeypatch):
    with pa.Game(gym.make("Hopper-v5", **SMALL)) as game:
        for name in ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"):
            monkeypatch.delenv(name, raising=False)
        with pytest.raises(pa.InputError, match="libosmesa6"):
            game.reset(0)


def test_env_arg_reaches_the_env(cli, tmp_path):
    flags = ("--env-arg", "width=48", "--env-arg", "height=32", "--env-arg", "camera_name=track")
    assert cli("record", "Hopper-v5", *flags, "--steps", 2, "--out", tmp_path / "a.mp4").code == 0
    assert next(read_frames(tmp_path / "a.mp4")).shape == (32, 48, 3)
    refused = cli("record", "Hopper-v5", "--env-arg", "track", "--out", tmp_path / "b.mp4")
    assert refused.code == 2 and "KEY=VALUE" in refused.err
