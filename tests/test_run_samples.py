"""A saved run, and the route inside it, must behave as on the day that they were saved.

The sample's larger weights are pruned to keep it small.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from corridor import Corridor

import playalong as pa
from playalong.agents.run import Run
from playalong.workflows.demo import demo_actions

SAMPLES = Path(__file__).parent / "samples" / "v1"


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


def test_a_version_1_run_would_resume_with_its_own_curriculum(sample):
    tuning = Run.load(sample).record.tuning
    drills = tuning.curriculum
    assert (drills.proof, drills.drill, tuning.hesitation.steps) == (3, 96, 0)
    assert drills.caution == drills.pause_share == drills.recovery_pause_share == 0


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
    assert route.frame_actions.tolist() == version_2["frame_actions"]
    assert [route.source_frame(n) for n in route.course.frame_numbers] == version_2["video_frames"]
    found = pa.follow("a.gif", "ALE/Asterix-v5", "search", featurizer="scenery", follower="render")
    assert found.reproduced and found.score == 100
