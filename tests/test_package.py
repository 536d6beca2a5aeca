import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib import import_module
from pathlib import Path

import pytest
import tyro

import playalong as pa
from playalong.cli import COMMANDS
from playalong.cli.flags import grouped_flags
from playalong.datasets.video.decode import read_frames

ROOT = Path(__file__).parents[1]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_every_exported_name_resolves():
    assert all(getattr(pa, name).__name__ == name for name in pa.__all__)


def test_help_imports_nothing_heavy():
    script = f"""
import contextlib, sys
from playalong.cli import main
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
print(sorted({{"torch", "matplotlib", "sklearn", "stable_baselines3"}} & set(sys.modules)))
"""
    assert python("-c", script).splitlines()[-1] == "[]"


def test_recording_and_exporting_need_no_torch(tmp_path):
    script = f"""
import sys, playalong as pa
pa.record("zelda", {str(tmp_path / "a.mp4")!r}, steps=5), pa.export
print("torch" in sys.modules)
"""
    assert python("-c", script).splitlines()[-1] == "False"


def test_an_unknown_command_exits_with_2(cli):
    assert cli("imitat").code == 2 and "imitate" in cli("--help").out


@pytest.mark.expensive
def test_an_installed_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "playalong", source / "playalong")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    python("-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    # -S leaves out the editable install's hook, so only the wheel can supply the package.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    demo = ("-S", site / "bin" / "playalong", "demo", "--steps", 1024, "--json")
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": path}, "text": True}
    done = subprocess.run([sys.executable, *map(str, demo)], capture_output=True, **options)
    assert done.returncode == 0 and "leaked" not in done.stderr, done.stderr
    figures = json.loads(done.stdout)
    assert figures["route"]["source"]["name"] == "demonstration.mp4"
    assert len(figures["scores"]) == 20 and (tmp_path / figures["report"]).exists()
    height, width, _ = next(read_frames(tmp_path / figures["video"])).shape
    assert width > height


def test_no_code_outside_the_featurizers_tests_for_a_featurizers_class():
    outside = set(ROOT.glob("playalong/**/*.py")) - set(ROOT.glob("playalong/featurizers/**/*.py"))
    test = re.compile(r"(isinstance|issubclass)\([^)]*\wFeaturizer|is (not )?\w+Featurizer")
    assert [file.name for file in outside if test.search(file.read_text())] == []


def test_a_type_checker_sees_the_public_names(tmp_path):
    (script := tmp_path / "mine.py").write_text("import playalong as pa\nreveal_type(pa.Rule())\n")
    shallow = ("--follow-imports=silent", "--no-site-packages", "--ignore-missing-imports")
    checked = python("-m", "mypy", *shallow, "--cache-dir", tmp_path, script, cwd=ROOT)
    assert "playalong.routes.rule.Rule" in checked


@pytest.mark.parametrize("name", COMMANDS)
def test_help_describes_every_flag_that_a_command_takes(name, cli, capsys):
    command = import_module(f"playalong.cli.{name}")
    shown = cli(name, "--help").out
    with pytest.raises(SystemExit):
        tyro.cli(command.Options, args=["--help"], config=(tyro.conf.FlagCreatePairsOff,))
    parsed = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    taken = set(re.findall(r"^\W? +(--[a-z][a-z-]*)(?:  | [A-Z{[]| *\W?$)", parsed, re.MULTILINE))
    assert set(re.findall(r"^  (--[a-z-]+)", shown, re.MULTILINE)) == taken
    assert all(flag.text for flags in grouped_flags(command).values() for flag in flags)
    assert "None" not in shown and command.EXAMPLE in shown
    config = (tyro.conf.FlagCreatePairsOff,)
    assert tyro.cli(command.Options, args=shlex.split(command.EXAMPLE)[2:], config=config)
