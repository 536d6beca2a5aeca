"""Faded and HDR copies register as the clean clip does, and so give its route."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

import playalong as pa
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.datasets.registration.register import register_video
from playalong.datasets.registration.settings import RegistrationSettings
from playalong.datasets.video.decode import read_frames
from playalong.datasets.video.encode import write_video
from playalong.games.adapter import Game
from playalong.workflows.demo import demo_actions

pytestmark = pytest.mark.expensive

SIZE = FrameFormat(80, 105)
LOSSLESS = ("-crf", "-1", "-qp", "0")
LUMA = np.array([0.299, 0.587, 0.114])


@pytest.fixture(scope="module")
def game():
    return pa.make_game("montezuma", exact=True)


@pytest.fixture(scope="module")
def screens(game):
    return np.array(
        [time_step.picture.copy() for time_step in Game(game).replay(demo_actions(), 0)]
    )


def convert(source, path, change, *more):
    options = ["-vf", change, "-fps_mode", "passthrough", "-preset", "ultrafast", "-crf", "14"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, *options, *more, path], check=True)
    return path


@pytest.mark.parametrize(
    ("saturation", "contrast", "black", "order"),
    [(0.5, 1, 0, 1), (0.35, 1, 0, -1), (0.8, 0.4, 80, 1), (0.35, 0.15, 120, 1)],
)
def test_a_fade_is_undone_for_the_avatar_too(screens, game, saturation, contrast, black, order):
    clean = screens[:30]
    grey = (clean @ LUMA)[..., None]
    faded = (black + contrast * grey + saturation * (clean - grey)).round().astype(np.uint8)
    frames = register_video(faded[..., ::order], game, SIZE).frames
    errors = np.abs(frames.astype(int) - prepare_frames(clean, SIZE))
    moving = np.ptp(prepare_frames(clean, SIZE), axis=0).max(axis=2) > 40
    assert errors.mean() < 3 and errors[:, moving].mean() < 4


def test_a_trace_of_colour_is_read_as_grey(screens, game):
    grey = (screens[:30] @ LUMA)[..., None]
    faded = (grey + 0.14 * (screens[:30] - grey)).round().astype(np.uint8)
    expected = prepare_frames(screens[:30], replace(SIZE, grey=True))
    frames = register_video(faded, game, SIZE).frames
    assert frames.shape == expected.shape and np.abs(frames.astype(int) - expected).mean() < 2


@pytest.mark.parametrize(
    ("transfer", "nits"), [("smpte2084", 203), ("smpte2084", 100), ("arib-std-b67", 203)]
)
def test_hdr_decodes_to_the_picture_that_was_shown(screens, tmp_path, transfer, nits):
    write_video(tmp_path / "clean.mkv", screens[:3], 15, quality=1)
    change = f"tin=bt709:pin=bt709:min=gbr:t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl={nits}"
    tags = ("-color_trc", transfer, "-color_primaries", "bt2020", "-colorspace", "bt2020nc")
    change = f"format=gbrp,zscale={change},format=yuv444p10le"
    path = convert(tmp_path / "clean.mkv", tmp_path / "hdr.mp4", change, *tags, *LOSSLESS)
    errors = np.abs(np.array(list(read_frames(path)), int) - screens[:3])
    assert errors[screens[:3] > 40].mean() < 3 and errors.mean() < 3


def test_a_clip_at_half_saturation_gives_the_clean_clips_route(shared, game, demo_route, tmp_path):
    clean, featurizer = shared / "footage/montezuma/hauf3n.mp4", demo_route / "featurizer"
    faded = convert(clean, tmp_path / "faded.mp4", "eq=saturation=0.5")
    ours, wanted = (pa.Route.from_video(clip, featurizer, env=game) for clip in (faded, clean))
    assert len(ours) == pytest.approx(len(wanted), rel=0.1) and len(wanted) > 50
    assert len(ours.course.gates) == len(wanted.course.gates) > 0


def test_a_later_room_is_not_called_another_game(shared, game):
    clip = pa.Clip(shared / "footage/montezuma/kerkhoff.gif", start=15, end=16)
    with pytest.raises(pa.InputError, match=r"starts mid-play.*earlier --start") as refusal:
        register_video(clip, game, SIZE)
    assert "another game" not in str(refusal.value) and "--crop" not in str(refusal.value)


def test_the_settings_are_used_and_described(screens, game):
    strict = replace(RegistrationSettings(), near_best=0.01)
    found = register_video(screens[:20], game, SIZE, settings=strict)
    assert found.settings == strict
    with pytest.raises(pa.InputError, match=r"2\.0 needed"):
        register_video(screens[:20], game, SIZE, settings=replace(strict, sure=2, enough=2))
