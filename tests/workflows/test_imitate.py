import json
import signal
import time

import numpy as np
import pytest
from corridor import CELLS, draw
from safetensors.numpy import load_file

import playalong as pa
from playalong.agents.run import Run
from playalong.agents.settings import AgentSettings
from playalong.datasets.video.decode import read_frames
from playalong.workflows.demo import demo_actions
from playalong.workflows.imitate import imitate

pytestmark = pytest.mark.expensive

SMALL = ("--env", "montezuma", "--envs", "4")


@pytest.fixture(scope="module")
def run(demo_route, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "run"
    imitate(demo_route, "montezuma", folder, steps=16_000, settings=AgentSettings(envs=8))
    return folder


def test_the_agent_learns_to_go_further_than_random_play(run):
    record = Run.load(run).record
    random = next(r["reached"] for r in record.audit["runs"] if r["name"] == "random")
    assert record.finished and record.steps == 16_000
    assert np.mean([episode.checkpoint for episode in record.episodes]) > 1.5 * random


def test_a_run_holds_no_pickle_and_lists_its_files(run):
    files = {file.relative_to(run).as_posix() for file in run.rglob("*") if file.is_file()}
    assert files - {"run.json"} == set(Run.load(run).record.files)
    kinds = {name.rsplit(".", 1)[1] for name in files if not name.startswith("tensorboard/")}
    assert len({(run / name).stat().st_mode for name in files}) == 1
    assert kinds == {"json", "safetensors", "npy", "html"}


def test_rollout_gives_game_scores_and_a_video_and_repeats(run, cli, tmp_path):
    flags = ("--episodes", 2, "--patience", 40, "--json")
    figures = cli("rollout", run, *flags, "--video", tmp_path / "a.mp4").figures
    assert len(figures["scores"]) == 2 and set(figures["scores"]) <= {0, 100, 400}
    assert next(read_frames(tmp_path / "a.mp4")).shape == (210, 160, 3)
    assert cli("rollout", run, *flags).figures["lengths"] == figures["lengths"]
    assert cli("rollout", run, *flags, "--seed", 1).figures["lengths"] != figures["lengths"]


def test_record_films_an_agent(run, cli, tmp_path):
    flags = ("--agent", run, "--steps", 20, "--out", tmp_path / "a.mp4", "--json")
    assert cli("record", "montezuma", *flags).figures["frames"] == 21


def test_a_finished_run_is_not_overwritten(run, demo_route, cli):
    before = (run / "agent.safetensors").read_bytes()
    result = cli("imitate", demo_route, *SMALL, "--out", run, "--steps", 10)
    assert result.code == 2 and "--force" in result.err
    assert (run / "agent.safetensors").read_bytes() == before


def test_the_report_opens_alone_in_a_browser(run, demo_route, demo_video, browser):
    for folder, sections in ((demo_route, 5), (run, 8)):
        page, trouble = browser.new_page(), []
        page.on("pageerror", trouble.append)
        page.on("request", lambda sent, t=trouble: sent.url[:5] == "data:" or t.append(sent.url))
        page.goto(address := (folder / "report.html").as_uri())
        assert trouble == [address]
        assert (
            page.inner_text("h1").endswith(demo_video.path.name) and not page.locator("b").count()
        )
        assert page.inner_text("#verdict").startswith("Passed")
        assert page.locator("section").count() == sections
        assert page.locator("#strip figure").count() == len(pa.Route.load(demo_route))
        assert page.locator("#pairs figure").first.locator("img").count() == 2
        assert page.locator("#attention img").count() == 4
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert "of 10 ended" in page.inner_text("#endings") and page.locator("#endings img").count()
    assert "Died" in page.inner_text("#failures") and page.locator("#failures img").count()


def test_ctrl_c_saves_and_the_same_command_resumes(
    demo_route, tmp_path, cli, monkeypatch, start_command
):
    monkeypatch.setattr("playalong.workflows.imitate.PATIENCE", 20)
    out, log = tmp_path / "run", tmp_path / "log"
    arguments = ["imitate", str(demo_route), *SMALL, "--out", str(out)]
    child = start_command(arguments, log)
    while "Learning" not in log.read_text():
        assert child.poll() is None, log.read_text()
        time.sleep(0.2)
    assert "another playalong command" in cli(*arguments).err
    child.send_signal(signal.SIGINT)
    assert child.wait(300) == 130 and "Traceback" not in log.read_text()
    saved = Run.load(out).record
    assert saved.steps > 0 and not saved.finished and (out / "report.html").exists()
    assert "another seed" in cli(*arguments, "--seed", 5).err
    resumed = cli(*arguments, "--steps", saved.steps + 256, "--json")
    assert f"from step {saved.steps:,}" in resumed.err
    assert resumed.figures["steps"] == saved.steps + 256


@pytest.fixture
def corridor(tmp_path):
    """Arguments for a game with no snapshots, followed by raw pixels."""
    from playalong.datasets.video.encode import write_video
    from playalong.featurizers.baselines import PixelFeaturizer

    frames = [draw(cell) for cell in range(CELLS) for _ in range(2)]
    write_video(tmp_path / "walk.mkv", frames, 10, quality=1)
    route = pa.Route.from_video(
        tmp_path / "walk.mkv", PixelFeaturizer(), rule=pa.Rule(look_ahead=7)
    )
    route.save(tmp_path / "route")
    return ("imitate", tmp_path / "route", "--env", "corridor:Corridor-v0", "--envs", 4, "--json")


def test_steps_and_a_seed_repeat_a_run_on_a_users_own_game(corridor, cli, tmp_path):
    for name in "ab":
        result = cli(*corridor, "--steps", 1500, "--out", tmp_path / name)
        assert result.figures["scores"] == [10] * 10
    first, second = (load_file(tmp_path / name / "agent.safetensors") for name in "ab")
    assert all(np.array_equal(first[key], second[key]) for key in first)
    own_game = ("--env", "corridor:Corridor-v0", "--json")
    assert cli("rollout", tmp_path / "a", *own_game).figures["mean_score"] == 10


@pytest.mark.parametrize("algorithm", ["a2c", "dqn", "recurrent-ppo"])
def test_each_algorithm_learns_the_route_and_is_saved(corridor, cli, tmp_path, algorithm):
    flags = ("--algorithm", algorithm, "--batch-size", 32, "--out", tmp_path / "run")
    # A short horizon, or standing still would be worth nearly as much to a greedy agent as moving.
    assert cli(*corridor, "--steps", 3000, "--gamma", 0.8, *flags).code == 0
    own_game = ("--env", "corridor:Corridor-v0", "--greedy", "--json")
    assert cli("rollout", tmp_path / "run", *own_game).figures["scores"] == [10] * 10
    record = Run.load(tmp_path / "run").record
    random = next(run["paid"] for run in record.audit["runs"] if run["name"] == "random")
    assert np.mean([episode.imitation_return for episode in record.episodes]) > 1.5 * random


def test_a_run_can_start_from_another_runs_agent(corridor, cli, tmp_path):
    cli(*corridor, "--steps", 300, "--out", tmp_path / "first")
    flags = ("--steps", 4, "--seed", 1, "--start-from", tmp_path / "first")
    assert cli(*corridor, *flags, "--every", 4, "--out", tmp_path / "second").code == 0
    first, second = (load_file(tmp_path / n / "agent.safetensors") for n in ("first", "second"))
    assert np.array_equal(first["policy/action_net.weight"], second["policy/action_net.weight"])
    refused = cli(*corridor, *flags, "--algorithm", "dqn", "--out", tmp_path / "third")
    assert refused.code == 2 and "does not fit" in refused.err
    assert not (tmp_path / "third").exists()


def test_a_failed_audit_stops_the_job_unless_it_is_ignored(corridor, cli, tmp_path):
    flags = ("--featurizer", "noise", "--steps", 8, "--out", tmp_path / "run")
    result = cli(*corridor, *flags)
    assert result.code == 2 and not (tmp_path / "run").exists()
    assert all(words in result.err for words in ("compressed", "--featurizer", "--ignore-audit"))
    result = cli(*corridor, *flags, "--ignore-audit")
    assert result.code == 0 and not result.figures["audit"]["passed"]


def test_the_demos_actions_leave_the_room():
    game = pa.make_game("montezuma", exact=True)
    game.reset(seed=0)
    steps = [game.step(action) for action in demo_actions()]
    assert sum(step[1] for step in steps) == 400 and steps[-1][4]["lives"] == 6


@pytest.mark.parametrize(
    "flags", [("--minutes", 0), ("--steps", -1), ("--seed", -1), ("--env", "nope"), ("--bonus", 0)]
)
def test_bad_options_exit_with_2(demo_video, cli, tmp_path, flags):
    result = cli("imitate", demo_video.path, "--env", "montezuma", "--out", tmp_path / "o", *flags)
    assert result.code == 2 and flags[0][2:].replace("env", "nope") in result.err
    assert not json.loads(result.out or "null") and not (tmp_path / "o").exists()
