import io
import subprocess
import sys
import warnings

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playalong import Clip, InputError
from playalong.datasets.video.decode import VideoInfo, probe, read_frames, read_sound, timed_frames
from playalong.datasets.video.encode import write_video
from playalong.datasets.video.timing import Clock, resample

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def numbered(count, height=32, width=48):
    """Frames whose brightness is five times their number, with a white mark top left."""
    frames = np.empty((count, height, width, 3), np.uint8)
    frames[:] = (np.arange(count) * 5)[:, None, None, None]
    frames[:, :8, :16] = 255
    return frames


def numbers(frames):
    return [round(frame[-4:, -4:].mean() / 5) for frame in frames]


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    """Four seconds at ten frames a second, with a tone from 2 s on."""
    path = tmp_path_factory.mktemp("decode") / "master.mkv"
    seconds = np.arange(64_000) / 16_000
    tone = 0.5 * np.cos(2 * np.pi * 440 * seconds) * (seconds >= 2)
    write_video(path, numbered(40), 10, sound=tone, quality=1)
    return path


def onset(sound, sample_rate=16_000):
    return np.argmax(np.abs(sound) > 0.2) / sample_rate


def test_the_shared_variants_all_pass(shared, tmp_path):
    command = [sys.executable, shared / "video_variants.py", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout.strip() == "21 passed, 0 failed", result.stdout + result.stderr


def test_real_footage_decodes_whole(shared):
    files = sorted((shared / "footage" / "montezuma").iterdir())
    assert len(files) == 8
    for file in files:
        with av.open(str(file)) as container:
            stream = container.streams.video[0]
            expected = [(stream.height, stream.width, 3)] * stream.frames
        assert [frame.shape for frame in read_frames(file)] == expected, file.name
        assert read_sound(file, 16_000) is None


def test_frames_come_back_exactly(master):
    assert np.array_equal(list(read_frames(master)), numbered(40))
    assert probe(master) == VideoInfo(48, 32, 10, pytest.approx(4, abs=0.01))


@pytest.mark.parametrize("rate", [0.5, 2.5, 10, 30])
def test_resampling_shows_the_frame_of_its_time(master, rate):
    expected = [int(tick * 10 / rate + 1e-9) for tick in range(round(4 * rate))]
    assert numbers(read_frames(master, rate)) == expected


def test_a_clip_cuts_frames_and_sound_alike(master):
    clip = Clip(master, start=1.5, end=3, crop=(8, 4, 20, 10))
    assert np.array_equal(list(read_frames(clip)), numbered(40)[15:30, 4:14, 8:28])
    assert probe(clip) == VideoInfo(20, 10, 10, 1.5)
    sound = read_sound(clip, 8000)
    assert (sound.dtype, len(sound)) == (np.float32, 12_000)
    assert onset(sound, 8000) == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("name", ["long.mp4", "long.mkv", "long.ts", "long.avi"])
def test_a_late_start_gives_the_same_frames_as_reading_up_to_it(tmp_path, name):
    ffmpeg("-f", "lavfi", "-i", "testsrc=d=30:s=64x48:r=5", "-g", 20, "-bf", 2, tmp_path / name)
    whole = list(read_frames(tmp_path / name, 5))
    assert np.array_equal(list(read_frames(Clip(tmp_path / name, 21, 25), 5)), whole[105:125])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"start": -1}, "start must be"),
        ({"end": float("nan")}, "end must be"),
        ({"start": "1:30"}, "start must be"),
        ({"start": 2, "end": 2}, "must be after"),
        ({"start": 50}, "no frame from 50 s on; it lasts 4.0 s"),
        ({"crop": (0, 0, 0, 5)}, "crop must be"),
        ({"crop": (0.5, 0, 5, 5)}, "crop must be"),
        ({"crop": 4}, "crop must be"),
        ({"crop": (40, 0, 9, 5)}, "outside its 48x32 picture"),
    ],
)
def test_a_bad_clip_names_the_file(master, fields, cause):
    with pytest.raises(InputError, match=f"master.mkv: .*{cause}"):
        list(read_frames(Clip(master, **fields)))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotation_and_mirroring_are_applied(tmp_path, quarter_turns, mirrored):
    stored = numbered(1)[0]
    with av.open(str(tmp_path / "phone.mov"), "w") as container:
        stream = container.add_stream("png", 10, width=48, height=32, pix_fmt="rgb24")
        stream.set_display_rotation(90 * quarter_turns, hflip=mirrored)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "rgb24")))
        container.mux(stream.encode(None))
    expected = np.rot90(stored, quarter_turns)[:, :: -1 if mirrored else 1]
    assert np.array_equal(next(read_frames(tmp_path / "phone.mov")), expected)


@pytest.mark.parametrize("name", ["wide.mp4", "wide.mkv"])
def test_wide_pixels_are_made_square(master, tmp_path, name):
    ffmpeg("-i", master, "-an", "-vf", "setsar=2", "-pix_fmt", "yuv420p", tmp_path / name)
    frame = next(read_frames(tmp_path / name))
    assert frame.shape == (32, 96, 3)
    assert frame[:6, :28].min() > 200 > frame[:6, 36:].max()


@pytest.mark.parametrize("tags", ["bt709:tv", "bt709:pc", "smpte170m:tv"])
def test_colours_follow_the_files_tags(tmp_path, tags):
    space, levels = tags.split(":")
    write_video(tmp_path / "a.mkv", np.full((2, 16, 16, 3), (200, 60, 30), np.uint8), 5, quality=1)
    convert = f"scale=out_color_matrix={space}:out_range={levels},format=yuv420p"
    labels = ["-colorspace", space, "-color_range", levels]
    ffmpeg("-i", tmp_path / "a.mkv", "-vf", convert, *labels, tmp_path / "b.mp4")
    assert next(read_frames(tmp_path / "b.mp4"))[8, 8] == pytest.approx((200, 60, 30), abs=4)


def test_joined_recordings_of_two_sizes_read_as_one(master, tmp_path):
    h264 = ["-c:v", "libx264", "-crf", 5, "-pix_fmt", "yuv420p"]
    ffmpeg("-i", master, *h264, "-an", tmp_path / "a.ts")
    ffmpeg("-i", master, *h264, "-an", "-s", "96x64", tmp_path / "b.ts")
    joined = tmp_path / "joined.ts"
    joined.write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    with warnings.catch_warnings(action="ignore"):  # the seam may count as damage
        frames = list(read_frames(joined, 10))
    assert {frame.shape for frame in frames} == {(32, 48, 3)}
    assert numbers(frames) == [*range(40), *range(40)]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("raw.h264", "-crf 5 -pix_fmt yuv420p"),
        ("b-frames.avi", "-c:v libx264 -crf 5 -bf 2 -pix_fmt yuv420p"),
        ("flash.flv", "-c:v libx264 -crf 5 -pix_fmt yuv420p -c:a aac"),
        ("fragments.mp4", "-crf 5 -movflags frag_keyframe+empty_moov -an"),
        ("late.mkv", "-c copy -output_ts_offset 50"),
        ("100%d [a] #1?.mp4", "-crf 5"),
        ("no-suffix", "-c copy -f matroska"),
        ("latin.avi", "-c:v ffv1 -an -metadata title=caf\udce9"),
        ("caf\udce9.mkv", "-c copy"),
    ],
)
def test_other_ways_of_saving_read_alike(master, tmp_path, name, arguments):
    ffmpeg("-i", master, *arguments.split(), tmp_path / name)
    assert numbers(read_frames(tmp_path / name, 10)) == list(range(40))


def test_a_relative_name_with_a_colon_is_a_file(master, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "take:1.mkv").write_bytes(master.read_bytes())
    assert numbers(read_frames("take:1.mkv")) == list(range(40))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi", ".gif", ".flv", ".ts"])
def test_a_file_cut_short_warns_and_keeps_its_start(tmp_path, suffix):
    whole, cut = tmp_path / f"whole{suffix}", tmp_path / f"cut{suffix}"
    noise = ["-f", "lavfi", "-i", "testsrc=d=4:s=64x48:r=10,noise=alls=40:allf=t"]
    ffmpeg(*noise, "-movflags", "faststart", "-deadline", "realtime", whole)
    cut.write_bytes(whole.read_bytes()[: whole.stat().st_size * 6 // 10 | 1])
    with pytest.warns(UserWarning, match=f"cut{suffix}: is cut short"):
        frames = list(read_frames(cut))
    assert 5 < len(frames) < 40
    assert np.array_equal(frames[:3], list(read_frames(whole))[:3])


def test_damage_midway_warns_and_reads_on(master, tmp_path):
    path = tmp_path / "holed.mov"
    ffmpeg("-i", master, "-an", "-c:v", "png", path)
    parts = path.read_bytes().split(b"\x89PNG")
    path.write_bytes(b"\x89PNG".join(parts[:21]) + b"junk" + b"\x89PNG".join(parts[21:]))
    with pytest.warns(UserWarning, match="holed.mov: is damaged"):
        assert numbers(read_frames(path)) == [*range(20), *range(21, 40)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"<!doctype html><p>Sign in", "web page"),
        ("a.mp4", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.mp4", b"\0\0\0\x14ftypisom\0\0\0\0isom\0\1\0\0mdat" + bytes(99), "cut short"),
        ("a.mkv", bytes(range(256)) * 9, "not a video"),
        ("a.txt", b"Key first, then the door.\n" * 400, "is text"),
        ("a.csv", b"1,2\n", "is text"),
    ],
)
def test_what_is_not_video_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        probe(tmp_path / name)


def test_cover_art_is_not_video(master, tmp_path):
    cv2.imwrite(str(tmp_path / "cover.png"), numbered(1)[0])
    inputs = ["-i", master, "-i", tmp_path / "cover.png", "-map", "0:a", "-map", "1"]
    ffmpeg(*inputs, "-c:v", "copy", "-disposition:v", "attached_pic", tmp_path / "song.m4a")
    with pytest.raises(InputError, match=r"song\.m4a: holds only sound"):
        probe(tmp_path / "song.m4a")


def test_limits_refuse_before_the_first_frame(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=s=8200x16:d=0.1", "-c:v", "ffv1", tmp_path / "wide.mkv")
    with pytest.raises(InputError, match=r"wide\.mkv: 8200x16 is over the limit"):
        next(read_frames(tmp_path / "wide.mkv"))
    ffmpeg("-f", "lavfi", "-i", "color=s=16x16:r=1/900:d=90000", tmp_path / "long.mkv")
    with pytest.raises(InputError, match=r"long\.mkv: lasts 25.0 hours"):
        next(read_frames(tmp_path / "long.mkv"))
    assert len(list(read_frames(Clip(tmp_path / "long.mkv", end=3), 1))) == 3


@pytest.mark.parametrize(("delayed", "expected"), [("a", 2.5), ("v", 1.5)])
def test_sound_is_aligned_with_the_first_frame(master, tmp_path, delayed, expected):
    on_time = "v" if delayed == "a" else "a"
    maps = ["-map", f"0:{on_time}", "-map", f"1:{delayed}", "-c", "copy"]
    ffmpeg("-i", master, "-itsoffset", 0.5, "-i", master, *maps, tmp_path / "shifted.mkv")
    sound = read_sound(tmp_path / "shifted.mkv", 16_000)
    assert onset(sound) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("channels", [2, 6, 8])
def test_many_channels_become_mono(master, tmp_path, channels):
    mix = f"pan={channels}c|" + "|".join(f"c{channel}=c0" for channel in range(channels))
    ffmpeg("-i", master, "-c:v", "copy", "-af", mix, "-c:a", "pcm_s16le", tmp_path / "a.mkv")
    assert np.allclose(
        read_sound(tmp_path / "a.mkv")[:63_000], read_sound(master)[:63_000], atol=0.01
    )


def test_numbered_images_are_a_video(tmp_path):
    for index, frame in enumerate(numbered(12)):
        cv2.imwrite(str(tmp_path / f"shot {index}.png"), frame if index != 5 else frame[::2, ::2])
    cv2.imwrite(str(tmp_path / "cover.png"), numbered(1)[0])
    (tmp_path / "shot 3.png").write_bytes(b"")
    with pytest.warns(UserWarning, match="1 unreadable image.*shot 3.png"):
        frames = list(read_frames(tmp_path))
    assert numbers(frames) == [0, 1, 2, *range(4, 12)]
    assert {frame.shape for frame in frames} == {(32, 48, 3)}


def test_an_array_keeps_every_frame_at_any_rate():
    timed = list(timed_frames(numbered(7)[..., 0], 3))
    assert np.array_equal([frame for _, frame in timed], numbered(7))
    assert [time for time, _ in timed] == pytest.approx(np.arange(7) / 3)


@given(st.lists(st.integers(1, 500), min_size=1, max_size=30), st.integers(1, 60))
def test_each_tick_gets_the_frame_on_show(milliseconds, rate):
    edges = np.cumsum([0, *milliseconds]) / 1000
    frames = [(edges[i], edges[i + 1], i) for i in range(len(milliseconds))]
    ticks = list(resample(frames, rate))
    assert abs(len(ticks) - edges[-1] * rate) <= 1
    assert all(edges[i] - 0.001 <= time < edges[i + 1] for time, i in ticks)


@given(st.lists(st.none() | st.floats(-1e5, 1e5), max_size=30))
def test_times_rise_whatever_the_timestamps(stamps):
    clock = Clock()
    times = [clock.time(stamp, 0.04) for stamp in stamps]
    assert np.all(np.diff(times) > 0)


def test_a_gif_with_no_delays_gives_all_its_pictures(tmp_path):
    from PIL import Image

    pictures, data = 255 * np.eye(12, dtype=np.uint8)[:, None].repeat(8, axis=1), b""
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(one := io.BytesIO(), "GIF", optimize=False)
        data += one.getvalue()[13 + 768 if number else 0 : -1]  # the header and palette come once
    (tmp_path / "old.gif").write_bytes(data + b";")
    np.testing.assert_array_equal(
        np.array(list(read_frames(tmp_path / "old.gif")))[..., 0], pictures
    )
