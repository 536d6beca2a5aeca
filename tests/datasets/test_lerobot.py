import json

import numpy as np
import pytest

import playalong as pa
from playalong.datasets.sources import find_videos
from playalong.datasets.video.decode import read_frames
from playalong.demos import exports
from playalong.demos.lerobot import write_lerobot


@pytest.fixture
def exported(tmp_path):
    """Three episodes of a game with pictures, in one video file, and their frames."""
    with pa.Game(pa.make_game("zelda")) as game:
        scripts = [exports.Script("a", [1 + n] * (4 + 3 * n), n) for n in range(3)]
        write_lerobot([exports.rehearse(game, s) for s in scripts], game, tmp_path / "set", False)
        frames = [[t.picture.copy() for t in game.replay(s.actions, s.seed)][:-1] for s in scripts]
    return tmp_path / "set", frames


def test_each_episode_of_a_packed_video_is_read_whole_and_alone(exported):
    folder, episodes = exported
    for clip, frames in zip(find_videos(folder), episodes, strict=True):
        read = np.array(list(read_frames(clip)))
        assert len(read) == len(frames)
        errors = np.abs(read[:, None].astype(int) - np.array(frames)[None]).mean(axis=(2, 3, 4))
        assert np.allclose(errors.diagonal(), errors.min(axis=1))


def test_an_unknown_camera_and_a_damaged_description_are_named(exported):
    folder, _ = exported
    assert len(find_videos(pa.Clip(folder, key="screen"))) == 3
    with pytest.raises(pa.InputError, match=r"its cameras are observation\.images\.screen"):
        find_videos(pa.Clip(folder, key="wrist"))
    (folder / "meta" / "info.json").write_text(json.dumps({"fps": 3}))
    with pytest.raises(pa.InputError, match="set: this LeRobot dataset is damaged"):
        find_videos(folder)
