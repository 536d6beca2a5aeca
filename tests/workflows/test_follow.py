import json
import re
import shutil
import signal
import time
from pathlib import Path

import ale_py
import gymnasium as gym
import pytest

import playalong as pa
from playalong.datasets.video.decode import read_frames
from playalong.workflows.follow import follow

pytestmark = pytest.mark.expensive

GAME = ("--env", "montezuma")


@pytest.fixture(scope="module")
def found(demo_video, demo_route, tmp_path_factory):
    out, model = tmp_path_factory.mktemp("follow") / "out", demo_route / "featurizer"
    return follow(demo_video.path, "montezuma", out, featurizer=model, steps=40_000).figures


def test_the_actions_replay_in_a_stock_ale(found):
    gym.register_envs(ale_py)
    game = gym.make(
        "ALE/MontezumaRevenge-v5", frameskip=found["frameskip"], repeat_action_probability=0
    )
    game.reset(seed=123)
    actions = [int(line) for line in Path(found["actions"]).read_text().splitlines()]
    assert sum(game.step(action)[1] for action in actions) == found["score"] == 400
    assert found["stopped"] == "finished" and found["checkpoint"] == found["checkpoints"]


def test_it_leaves_a_video_a_route_and_a_report(found, demo_video, browser):
    frames = list(read_frames(found["video"]))
    assert len(frames) == found["length"] + 1 and frames[0].shape[1] > frames[0].shape[0]
    assert len(pa.Route.load(found["route"])) == found["checkpoints"]
    page = browser.new_page()
    page.goto(Path(found["report"]).as_uri())
    assert "a score of 400" in page.inner_text("#verdict")
    assert page.inner_text("h1").endswith(demo_video.path.name) and not page.locator("b").count()
    assert page.locator("#frontier figure").count() == 3


def test_shuffled_checkpoints_get_nowhere_and_force_keeps_the_users_files(found, cli, tmp_path):
    out = shutil.copytree(Path(found["actions"]).parent, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    command = ("follow", found["route"], *GAME, "--out", out, "--steps", 3000, "--json")
    refused = cli(*command)
    assert refused.code == 2 and "--force" in refused.err
    control = cli(*command, "--shuffle-checkpoints", "--force").figures
    assert control["score"] < 400 and control["stopped"] != "finished"
    assert (out / "notes.txt").read_text() == "mine"


def test_ctrl_c_saves_and_the_same_command_resumes(found, cli, tmp_path, start_command):
    out, log = tmp_path / "out", tmp_path / "log"
    command = ["follow", found["route"], *GAME, "--out", str(out), "--shuffle-checkpoints"]
    child = start_command(command, log)
    while not re.search(r"[1-9]\d* steps", log.read_text()):
        assert child.poll() is None, log.read_text()
        time.sleep(0.2)
    assert "another playalong command" in cli(*command).err
    child.send_signal(signal.SIGINT)
    assert child.wait(120) == 130 and "Traceback" not in log.read_text()
    saved, actions = (
        json.loads((out / "search.json").read_text()),
        (out / "actions.txt").read_text(),
    )
    assert saved["steps"] and not saved["finished"]
    assert "another seed" in cli(*command, "--seed", 1).err
    resumed = cli(*command, "--steps", saved["steps"], "--json")
    assert f"after {saved['steps']:,} steps" in resumed.err
    assert (out / "actions.txt").read_text().startswith(actions)
    assert not (out / "trail.safetensors").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--env", "corridor:Unrepeatable"), "clone_state"),
        ((*GAME, "--workers", 0), "workers"),
        ((*GAME, "--minutes", -1), "minutes"),
    ],
)
def test_bad_input_exits_with_2(demo_video, cli, tmp_path, flags, cause):
    result = cli("follow", demo_video.path, *flags, "--out", tmp_path / "out")
    assert result.code == 2 and cause in result.err and not (tmp_path / "out").exists()
