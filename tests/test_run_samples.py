"""A saved run, and the route inside it, must behave as on the day that they were saved.

The sample's larger weights are pruned to keep it small.
"""

import json
import zipfile
from pathlib import Path

import minari
import numpy as np
import pytest
import torch
from corridor import Corridor

import playalong as pa
from playalong.agents.run import Run
from playalong.workflows.demo import demo_actions

SAMPLES = Path(__file__).parent / "samples" / "v1"
CORRIDOR = "corridor:Corridor-v0"


def replay(folder):
    """The route's pay, and now and then the policy's choice, along the demo's way."""
    agent, game = pa.load_agent(folder), pa.Game(pa.make_game("montezuma", exact=True))
    agent.begin(0, game.reset(0))
    paid, chances = [], []
    for step, action in enumerate(demo_actions()[:110]):
        paid.append(int(agent.episodes.step([0], [action], [game.step(action)])[0]))
        if step % 25 == 0:
            with torch.no_grad():
                seen = agent.policy.obs_to_tensor(agent.episodes.observe([0]))[0]
                chances += agent.policy.get_distribution(seen).distribution.probs[0].tolist()
    gates = list(Run.load(folder).route.course.gates)
    return {"paid": paid, "gates": gates, "chances": np.round(chances, 4).tolist()}


@pytest.fixture
def sample(tmp_path):
    with zipfile.ZipFile(SAMPLES / "run.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "run"


def test_a_version_1_run_pays_and_acts_as_it_did(sample):
    expected, found = json.loads((SAMPLES / "run-expected.json").read_text()), replay(sample)
    assert (found["paid"], found["gates"]) == (expected["paid"], expected["gates"])
    assert sum(found["paid"]) > 20 and found["gates"]
    assert np.allclose(found["chances"], expected["chances"], atol=2e-3)


def test_a_released_routes_run_becomes_a_demonstration(released):
    found = pa.load_demonstration("follow")
    assert found.actions == np.load("follow/route/scouted_actions.npy").tolist()
    assert found.cursors == np.load("follow/route/scouted_cursors.npy").tolist()
    assert (found.reached, found.steps) == (released["checkpoints"], released["search_steps"])


def test_the_commands_open_a_version_1_run_and_route(sample, cli):
    assert len(cli("rollout", sample, "--episodes", 1, "--patience", 5, "--json").figures["scores"])
    assert cli("audit", sample / "route", "--episodes", 1, "--json").figures["lasting_changes"]


def test_a_version_1_search_resumes_and_a_version_1_sweep_keeps_its_rows(
    cli, tmp_path, monkeypatch
):
    with zipfile.ZipFile(SAMPLES / "search-and-sweep.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    begun = Path("search/actions.txt").read_text()
    flags = ("--env", "zelda-maze", "--out", "search", "--steps", 1, "--json")
    assert cli("follow", "search/route", *flags).figures["checkpoint"] > 0
    assert Path("search/actions.txt").read_text().startswith(begun)
    flags = (
        "--env",
        "corridor:Corridor-v0",
        "--envs",
        4,
        "--episodes",
        2,
        "--steps",
        128,
        "--json",
    )
    figures = cli("sweep", "walk.mkv", *flags, "--seeds", 0, 1, "--out", "sweep").figures
    assert figures["skipped"] == 2 and figures["table"][0]["mean_score"] == 10


@pytest.fixture
def version_2(tmp_path, monkeypatch):
    with zipfile.ZipFile(SAMPLES.parent / "v2" / "samples.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def test_a_version_2_sweep_keeps_its_row_and_its_run_plays_as_it_did(version_2):
    swept = pa.sweep("walk.mkv", Corridor, "sweep", **version_2["sweep"])
    assert swept.skipped == 1 and swept.table[0]["mean_score"] == 10
    played = pa.rollout("run", 3, env=Corridor, greedy=True)
    assert (played.scores, played.lengths) == (version_2["scores"], version_2["lengths"])


def test_a_saved_state_agent_and_a_saved_distilled_one_act_as_they_did(tmp_path):
    with zipfile.ZipFile(SAMPLES.parent / "v2" / "control.zip") as archive:
        archive.extractall(tmp_path)
    for name, expected in json.loads((tmp_path / "expected.json").read_text()).items():
        game = pa.make_game("MountainCarContinuous-v0")
        agent, state = pa.load_agent(tmp_path / name, env=game), game.reset(seed=0)[0]
        np.testing.assert_allclose(agent.act(state), expected, rtol=1e-3)


def test_a_version_2_search_resumes_and_its_route_keeps_its_finer_run(version_2):
    route = pa.Route.load("route")
    assert pa.load_demonstration("route").actions == version_2["frame_actions"]
    assert [route.source_frame(n) for n in route.course.frame_numbers] == version_2["video_frames"]
    found = pa.follow("a.gif", "ALE/Asterix-v5", "search", featurizer="scenery", follower="render")
    assert found.reproduced and found.score == 100


@pytest.fixture
def released(tmp_path, monkeypatch):
    """What release e7b3225 itself saved, less its HTML reports."""
    with zipfile.ZipFile(SAMPLES.parent / "v2" / "e7b3225.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def test_a_released_run_and_its_student_play_as_they_did(released):
    for name, options in (("greedy", {"greedy": True}), ("sampled", {"seed": 5})):
        played = pa.rollout("run", 3, env=CORRIDOR, **options)
        assert [played.scores, played.lengths] == released[name]
    policy = pa.load_agent("distilled", env=Corridor()).policy
    chances = policy.get_distribution(torch.full((1, 4, 84, 84), 128)).distribution.probs[0]
    np.testing.assert_allclose(chances.detach(), released["distilled_chances"], atol=1e-5)


def test_a_released_unfinished_run_goes_on_and_says_how(released, cli):
    flags = ("--env", CORRIDOR, "--envs", 2, "--workers", 1, "--steps", 256, "--json")
    result = cli("imitate", "follow/route", *flags, "--out", "unfinished")
    assert "from step 128" in result.err and "under today's trainer" in result.err
    assert result.figures["recipe"] == "game" and result.figures["used"]["cloning"]
    assert pa.rollout("unfinished", 1, env=CORRIDOR).lengths


def test_a_released_follow_is_trained_from_and_exports_as_it_did(released, monkeypatch):
    trained = pa.imitate("follow", CORRIDOR, "again", steps=64, envs=2).route
    assert trained["checkpoints"] == released["checkpoints"]
    assert trained["demonstration"]["steps"] == released["search_steps"]
    pa.export("follow", "again.npz", env=CORRIDOR, include_unreproduced=True)
    then, now = np.load("walk.npz"), np.load("again.npz")
    assert then["actions"].tolist() == released["actions"]
    assert all(np.array_equal(then[name], now[name]) for name in then)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd()))
    (episode,) = minari.load_dataset("walk-v0")
    assert episode.actions.tolist() == released["actions"]
    replace = {"format": "minari", "include_unreproduced": True, "force": True}
    assert pa.export("follow", "walk-v0", env=CORRIDOR, **replace).returns == [released["score"]]
