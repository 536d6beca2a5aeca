"""The example plug-in, installed as a user would, with no edit to playalong."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import playalong as pa
from playalong.featurizers.registry import FEATURIZERS
from playalong.games.names import GAMES
from playalong.rewards.registry import REWARDS

pytestmark = pytest.mark.expensive

EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = {"env": "courier", "featurizer": "blobs", "reward": "approach"}


def forget_plug_ins():
    for registry in (FEATURIZERS, GAMES, REWARDS):
        vars(registry).pop("_installed", None)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plug-in")
    source, site = shutil.copytree(EXAMPLES, folder / "source"), folder / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "-t", site, source], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        forget_plug_ins()
        yield pa.record("courier", folder / "run.mp4", solver=True).video
    forget_plug_ins()


def test_each_example_is_one_short_file():
    files = [EXAMPLES / "playalong_examples" / f"{n}.py" for n in ("featurizer", "reward", "game")]
    assert all(len(file.read_text().splitlines()) < 80 for file in files)


def test_they_teach_an_agent_from_python_and_the_run_reopens_by_their_names(video, tmp_path):
    result = pa.imitate(video, out=tmp_path / "run", steps=4000, envs=8, **NAMES)
    assert result.reward == "approach" and result.route["featurizer"] == "function"
    assert pa.rollout(tmp_path / "run").win_rate >= 0.8
    assert pa.audit(tmp_path / "run", episodes=1).runs[0]["name"] == "idle"
    texts = [file.read_text() for file in (tmp_path / "run").rglob("*.json")]
    assert not any("playalong_examples" in text for text in texts)


def test_they_go_through_the_command_line(video, cli, tmp_path):
    flags = [word for name, value in NAMES.items() for word in (f"--{name}", value)]
    small = ("--steps", 64, "--envs", 2, "--json")
    assert cli("imitate", video, *flags, *small, "--out", tmp_path / "run").code == 0
    assert len(cli("rollout", tmp_path / "run", "--json").figures["scores"]) == 10
    swept = ("--featurizers", "blobs", "--rewards", "approach", "checkpoints", "--seeds", 0)
    swept += ("--episodes", 2)
    result = cli("sweep", video, "--env", "courier", *swept, *small, "--out", tmp_path / "sweep")
    assert [row["reward"] for row in result.figures["table"]] == ["approach", "checkpoints"]
    run = tmp_path / "sweep" / result.figures["runs"][0]["run"]
    assert json.loads((run / "run.json").read_text())["reward"]["name"] == "approach"
    assert cli("rollout", run, "--episodes", 1).code == 0


def test_they_go_through_a_sweep_from_python_as_objects(video, tmp_path):
    from playalong_examples import featurizer, game, reward

    own = {"featurizers": [featurizer.blobs], "rewards": [reward.ApproachReward], "episodes": 2}
    result = pa.sweep(video, game.Courier, tmp_path / "s", seeds=[0], steps=64, envs=2, **own)
    assert not result.failed and result.table[0]["featurizer"] == "blobs"
    run = tmp_path / "s" / result.runs[0]["run"]
    assert len(pa.rollout(run, 2, env=game.Courier).scores) == 2
