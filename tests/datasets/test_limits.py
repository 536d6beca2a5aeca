"""Datasets under a process's limits, and with mistyped descriptions."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import playalong as pa
from playalong.core.locks import sole_use_of
from playalong.datasets.video.encode import write_video

VIDEO = np.zeros((3, 8, 8, 3), np.uint8)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="has no resource limits")


def run(program, folder):
    start = "import resource, numpy as np, playalong as pa\n"
    done = subprocess.run(
        [sys.executable, "-c", start + program], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@posix_only
def test_more_videos_than_open_files_need_no_higher_limit(tmp_path):
    program = """
resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
resource.setrlimit = None
pa.generate_dataset([np.full((2, 8, 8, 3), n, np.uint8) for n in range(100)]).save("data")
print(sum(int(video[1].max()) for video in pa.generate_dataset("data")))
"""
    assert run(program, tmp_path) == ["4950"]


@posix_only
def test_a_full_disk_is_named_and_leaves_nothing(tmp_path):
    write_video(tmp_path / "short.mp4", VIDEO[:1], 15)
    write_video(tmp_path / "long.mp4", VIDEO, 15)
    program = """
from playalong.core.frames import FrameFormat
from playalong.datasets.spool import spool
frames = np.zeros((9, 92, 92, 3), np.uint8)
videos = pa.generate_dataset(frames)
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
for attempt in (
    lambda: videos.save("data"),
    lambda: pa.generate_dataset(frames, cache_dir="cache"),
    lambda: pa.generate_dataset(["short.mp4", "long.mp4"], cache_dir="cache"),
    lambda: spool(frames, FrameFormat(92, 92)),
):
    try:
        attempt()
    except pa.InputError as error:
        print(error)
"""
    messages = run(program, tmp_path)
    assert len(messages) == 4 and all("disk full" in message for message in messages)
    assert messages[0].startswith("data: ") and not list(tmp_path.rglob(".partial-*"))


@pytest.mark.parametrize(
    "change",
    [{"width": "8"}, {"grey": "no"}, {"framerate": "15"}, {"problems": 3}, {"videos": [1]}],
)
def test_a_mistyped_value_names_its_file(tmp_path, change):
    pa.generate_dataset(VIDEO).save(tmp_path / "data")
    file = tmp_path / "data" / "dataset.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), **change}))
    with pytest.raises(pa.InputError, match=rf"dataset\.json: .*{next(iter(change))}"):
        pa.generate_dataset(tmp_path / "data")


@pytest.mark.parametrize(
    "command", [["dataset"], ["train", "pixels"], ["plot", "pixels"], ["download"]]
)
def test_a_second_command_on_one_output_is_refused(cli, tmp_path, command):

    given, out = tmp_path / "given.mp4", tmp_path / "out.png"
    if command == ["download"]:
        pytest.importorskip("yt_dlp")
        given.write_text("https://a.invalid/never-fetched.mp4")
    else:
        write_video(given, VIDEO, 15)
    with sole_use_of(out), ThreadPoolExecutor(1) as other:
        result = other.submit(cli, *command, given, "--out", out).result()
    assert result.code == 2 and "another playalong command" in result.err and not out.exists()
