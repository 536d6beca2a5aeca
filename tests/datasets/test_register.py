import cv2
import numpy as np
import pytest

import playalong as pa
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.datasets.registration.register import register_video
from playalong.datasets.video.encode import write_video
from playalong.games.adapter import Game
from playalong.workflows.demo import demo_actions

pytestmark = pytest.mark.expensive

SIZE = FrameFormat(80, 105)


@pytest.fixture(scope="module")
def game():
    return pa.make_game("montezuma", exact=True)


@pytest.fixture(scope="module")
def screens(game):
    return np.array(
        [time_step.picture.copy() for time_step in Game(game).replay(demo_actions(), 0)]
    )


def test_the_screen_is_found_past_a_title_card_and_beside_a_panel(demo_video, game):
    found = register_video(demo_video.path, game, SIZE)
    box = (found.placement.x, found.placement.y, found.placement.width, found.placement.height)
    assert np.allclose(box, demo_video.box, atol=0.012 * max(demo_video.box))
    assert abs(found.first_frame - demo_video.title_frames) <= 1


def stretched(frame):
    return np.pad(cv2.resize(frame, (320, 210)), ((30, 9), (70, 200), (0, 0)), constant_values=99)


LOOKS = {
    "swapped": lambda frame: frame[..., ::-1],
    "faded": lambda frame: (frame * 0.6 + 50).astype(np.uint8),
    "grey": lambda frame: cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, axis=2),
    "score line cropped": lambda frame: frame[34:196],
    "stretched, with borders": stretched,
}


@pytest.mark.parametrize("look", LOOKS)
def test_a_changed_look_is_undone(screens, game, look):
    frames = register_video(np.array([LOOKS[look](f) for f in screens[:40]]), game, SIZE).frames
    expected = prepare_frames(screens[:40], FrameFormat(80, 105, grey=look == "grey"))
    assert frames.shape == expected.shape
    assert np.abs(frames.astype(int) - expected)[:, :97].mean() < 4


def test_stale_frames_of_another_room_are_dropped(screens, game):
    video = np.concatenate([screens[-4:], screens[:40]])
    assert register_video(video, game, SIZE).first_frame == 4


def test_a_crop_is_the_way_out_when_the_opening_is_not_shown(game, tmp_path):
    other = [
        time_step.picture.copy() for time_step in Game(pa.make_game("pitfall")).replay([3] * 30, 0)
    ]
    write_video(
        tmp_path / "v.mkv", [np.pad(f, ((8, 0), (16, 0), (0, 0))) for f in other], 15, quality=1
    )
    with pytest.raises(ValueError, match=r"v\.mkv: does not show this game.*--crop"):
        register_video(tmp_path / "v.mkv", game, SIZE)
    clip = pa.Clip(tmp_path / "v.mkv", crop=(16, 8, 160, 210))
    frames = register_video(clip, game, SIZE, cropped=True).frames
    assert np.abs(frames.astype(int) - prepare_frames(other, SIZE)).mean() < 1


def test_a_frozen_picture_is_refused(screens, game):
    with pytest.raises(ValueError, match="no movement"):
        register_video(screens[[0] * 50], game, SIZE)


def test_every_shared_clip_registers(shared, game):
    for clip in sorted((shared / "footage" / "montezuma").iterdir()):
        found = register_video(clip, game, SIZE)
        assert found.placement.correlation > 0.85, clip.name
        assert found.first_frame == (clip.name == "kerkhoff.gif"), clip.name


@pytest.mark.parametrize("command", ["route", "imitate"])
@pytest.mark.parametrize(
    ("name", "reason"), [("one-frame.gif", "no movement"), ("other-game.gif", "another game")]
)
def test_unusable_footage_is_refused_with_its_reason(shared, cli, tmp_path, command, name, reason):
    result = cli(
        command, shared / "footage/unusable" / name, "--env", "montezuma", "--out", tmp_path / "o"
    )
    assert result.code == 2 and name in result.err and reason in result.err
    assert not list(tmp_path.iterdir())
