"""Saved things survive kills, full disks and Windows, and damage is named."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import playalong as pa
from playalong.core import checksums
from playalong.core.storage import atomic_folder, reading, replacing, write_description


def save(path, value, force=False):
    with atomic_folder(path, "run", force) as folder:
        np.save(folder / "value.npy", np.full(99, value))
        write_description(folder, "run", {})


def value_in(path):
    with reading(path, "run"):
        return np.load(path / "value.npy")[0]


def killed(tmp_path, work):
    program = f"""
import os, pathlib
from playalong.core.storage import atomic_folder
out, die = pathlib.Path({str(tmp_path / "out")!r}), lambda *_: os._exit(9)
{work}"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9


def test_what_a_killed_save_leaves_is_cleared_by_the_next_one_there(tmp_path):
    (tmp_path / ".partial-notes").write_text("the user's")
    killed(tmp_path, "with atomic_folder(out, 'run'): die()")
    assert len(list(tmp_path.glob(".partial-*"))) == 2
    with atomic_folder(tmp_path / "live", "run") as live:
        save(tmp_path / "other", 1)
        assert set(tmp_path.glob(".partial-*")) == {live, tmp_path / ".partial-notes"}


def test_a_kill_between_the_two_renames_loses_nothing(tmp_path):
    save(tmp_path / "out", 1)
    rename = "pathlib.Path.rename = lambda a, b: die() if b == out else os.rename(a, b)"
    killed(tmp_path, f"{rename}\nwith atomic_folder(out, 'run', True): pass")
    save(tmp_path / "other", 2)
    with pytest.raises(pa.InputError, match="--force"):
        save(tmp_path / "out", 3)
    assert value_in(tmp_path / "out") == 1 and not list(tmp_path.glob(".partial-*"))


def test_a_folder_opens_between_the_replacing_of_an_array_and_of_its_description(tmp_path):
    save(tmp_path / "out", 1)
    with replacing(tmp_path / "out", "run", "value.npy") as scratch:
        np.save(scratch, np.full(99, 2))
    assert value_in(tmp_path / "out") == 2


@pytest.mark.parametrize("blocks", [256, 4])
def test_a_file_that_is_zero_from_half_way_is_damaged(tmp_path, monkeypatch, blocks):
    monkeypatch.setattr(checksums, "_BLOCK", 16)
    monkeypatch.setattr(checksums, "_MOST_BLOCKS", blocks)
    save(tmp_path / "out", 1)
    data = (file := tmp_path / "out" / "value.npy").read_bytes()
    file.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    with pytest.raises(pa.InputError, match=r"out: this run is damaged \(value.npy"):
        value_in(tmp_path / "out")


def test_force_replaces_a_folder_whose_description_is_cut_and_keeps_the_users_files(tmp_path):
    save(out := tmp_path / "out", 1)
    (out / "notes.txt").write_text("mine")
    (out / "run.json").write_bytes((out / "run.json").read_bytes()[:60])
    save(out, 2, force=True)
    assert value_in(out) == 2 and (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("kept", [0, 5])
def test_a_folder_whose_description_no_longer_says_whose_it_is_stays_as_it_is(tmp_path, kept):
    save(out := tmp_path / "out", 1)
    (out / "run.json").write_bytes((out / "run.json").read_bytes()[:kept])
    with pytest.raises(pa.InputError, match="not a playalong run"):
        save(out, 2, force=True)
    assert np.load(out / "value.npy").flat[0] == 1


@pytest.mark.parametrize("text", ["", '{"laps": 3', json.dumps({"laps": 3})])
def test_force_never_replaces_a_users_own_run_json(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(pa.InputError, match="not a playalong run"):
        save(tmp_path, 1, force=True)


def test_nothing_is_renamed_onto_a_folder_as_windows_forbids(tmp_path, monkeypatch):
    def as_on_windows(source, target):
        if Path(target).is_dir():
            raise PermissionError(13, "Access is denied")
        os.rename(source, target)  # noqa: PTH104
        return Path(target)

    monkeypatch.setattr(Path, "rename", as_on_windows)
    monkeypatch.setattr(Path, "replace", as_on_windows)
    (tmp_path / "out").mkdir()
    save(tmp_path / "out", 1)
    save(tmp_path / "out", 2, force=True)
    assert value_in(tmp_path / "out") == 2
