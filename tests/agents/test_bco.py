"""Behavioural cloning from observation, and labelling videos with its inverse model."""

import json
import shutil
import signal

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from corridor import LEAP, LEFT, RIGHT, STAY, Corridor
from hypothesis import given
from hypothesis import strategies as st

import playalong as pa
from playalong.agents.bco import training
from playalong.agents.bco.windows import AROUND, Windows
from playalong.agents.distilled.stacks import FORMAT
from playalong.agents.distilled.student import StateStudent
from playalong.datasets.video.encode import write_video
from playalong.games.maker import GameMaker
from playalong.games.probing import has_no_fixed_course

GAME = "corridor:Corridor-v0"
QUICK = {"bco.games": 4, "bco.round_steps": 8, "bco.updates": 3, "bco.batch_size": 16}


@pytest.fixture(autouse=True)
def short_games(monkeypatch):
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 20)


def film(path, actions):
    return pa.record(Corridor, path, actions=actions).video


@pytest.fixture(scope="module")
def cloned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bco")
    video = film(folder / "<i>walk.mkv", [RIGHT] * 7)
    changes = {**QUICK, "bco.updates": 10, "bco.policy_updates": 4, "bco.random_share": 0.6}
    return pa.imitate(video, GAME, folder / "run", algorithm="bco", steps=800, set=changes)


@given(st.lists(st.integers(2, 9), min_size=1, max_size=8), st.integers(16, 40))
def test_a_window_stays_in_its_own_sequence_also_after_the_ring_has_wrapped(lengths, size):
    windows = Windows(size, np.zeros(2), 2)
    for number, length in enumerate(lengths):
        seen = np.array([[number, step] for step in range(length)], float)
        windows.add(seen, seen[:-1])
    rows = windows.draw(50, np.random.default_rng(0))
    for window, (number, step) in zip(
        windows.at(rows, AROUND), windows.actions_at(rows), strict=True
    ):
        assert window[0].tolist() == [number] * 4
        assert window[1].tolist() == (int(step) + AROUND).clip(0, lengths[int(number)] - 1).tolist()


def test_the_agent_wins_from_a_video_alone_and_opens_as_a_plain_one(cloned):
    assert cloned.algorithm == "bco" and cloned.steps == 800 and not any(cloned.used.values())
    assert pa.rollout(cloned.run, 3, greedy=True).scores == [10] * 3


def test_the_saved_model_labels_other_videos_with_no_search(cloned, cli, tmp_path):
    played = [RIGHT, STAY, RIGHT, LEFT, LEAP, STAY, LEFT, RIGHT, RIGHT]
    video, moved = film(tmp_path / "other.mkv", played), tmp_path / "model"
    shutil.copytree(cloned.inverse_model, moved)
    (row,) = cli("label", moved, video, "--out", tmp_path / "labels", "--json").figures["videos"]
    assert np.loadtxt(row["actions"]).tolist() == played
    again = cli("label", cloned.run, video, "--out", tmp_path / "labels")
    assert again.code == 2 and "other.txt: already exists" in again.err


def test_labelling_refuses_before_it_writes_anything(cloned, tmp_path):
    good, twin = (film(tmp_path / name, [RIGHT] * 3) for name in ("a.mkv", "a.mp4"))
    still = film(tmp_path / "still.mkv", [STAY] * 20)
    for model, videos, cause in [
        (cloned.run, [good, twin], "two videos would both be written"),
        (cloned.run, [good, still], "still.mkv: shows no movement"),
        (tmp_path, [good], "has no inverse model"),
    ]:
        with pytest.raises(pa.InputError, match=cause):
            pa.label(model, videos, tmp_path / "labels")
    assert not list(tmp_path.glob("labels/*"))


def test_the_report_shows_labels_and_keeps_a_name_as_text(cloned, browser):
    page = browser.new_page()
    page.goto(f"file://{cloned.report}")
    assert page.inner_text("h1") == "<i>walk.mkv"
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert "step 0: 1" in page.inner_text("#labels")


def test_an_interrupted_run_resumes_and_refuses_other_settings(tmp_path, monkeypatch):
    video, out = film(tmp_path / "walk.mkv", [RIGHT] * 7), tmp_path / "run"
    asked = {"algorithm": "bco", "steps": 96, "set": QUICK}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        play = training._Player.play
        patch.setattr(training._Player, "play", lambda *a: signal.raise_signal(2) or play(*a))
        pa.imitate(video, GAME, out, **asked)
    assert json.loads((out / "distilled.json").read_text())["steps"] == 32
    with pytest.raises(pa.InputError, match="unfinished run with another seed"):
        pa.imitate(video, GAME, out, seed=1, **asked)
    assert pa.imitate(video, GAME, out, **asked).steps == 96
    history = json.loads((out / "distilled.json").read_text())["history"]
    assert [row["steps"] for row in history] == [32, 64, 96]
    with pytest.raises(pa.InputError, match="already holds"):
        pa.imitate(video, GAME, out, **asked)


@pytest.mark.parametrize("other", [{"reward": "orca"}, {"explore": True}, {"featurizer": "pixels"}])
def test_flags_that_cloning_would_ignore_are_refused(other, tmp_path):
    video = film(tmp_path / "walk.mkv", [RIGHT] * 7)
    with pytest.raises(pa.InputError, match=next(iter(other))):
        pa.imitate(video, GAME, tmp_path / "run", algorithm="bco", steps=32, **other)


def test_a_policy_on_states_folds_into_a_stock_one_that_ignores_what_was_not_shown():
    space, states = gym.spaces.Box(-9, 9, (2,)), torch.randn(5, 3, 4)
    student = StateStudent(space, [[1.0, 2.0, 3.0], [0.5, 2.0, 0.0]], sees_changes=False)
    seen = states[..., -1].numpy() + np.float32([0, 0, 100])
    actions = student.folded().predict(seen, deterministic=True)[0]
    np.testing.assert_allclose(actions, student(states).detach(), atol=1e-4)


@pytest.mark.expensive
def test_a_control_task_is_cloned_and_labelled_as_states(tmp_path):
    video = pa.record("Pendulum-v1", tmp_path / "swing.mp4", steps=80, seed=1).video
    run = pa.imitate(video, "Pendulum-v1", tmp_path / "run", algorithm="bco", steps=64, set=QUICK)
    assert (run.recipe, run.observes) == ("state", "state")
    state = np.float32([0.6, 0.8, -1])
    exported = onnxruntime.InferenceSession(tmp_path / "run" / "policy.onnx")
    expected = exported.run(None, {"states": state[None]})[0][0]
    assert pa.load_agent(run.run).act(state) == pytest.approx(expected, abs=1e-4)
    (row,) = pa.label(run.run, video, tmp_path / "labels", steps_per_frame=1).videos
    assert np.loadtxt(row["actions"]).shape == (80,)


@pytest.mark.parametrize(("env", "varies"), [("coinrun", 0), ("coinrun-train", 1), ("zelda", 0)])
def test_only_a_game_that_makes_new_scenery_has_no_fixed_course(env, varies):
    with GameMaker(env)() as game:
        assert has_no_fixed_course(game) == varies


@pytest.mark.expensive
def test_car_racing_is_registered_whole_and_cloned_by_default(tmp_path, monkeypatch):
    monkeypatch.setattr("playalong.agents.evaluation.CLOSING_EPISODES", 1)
    env = gym.make("CarRacing-v3", render_mode="rgb_array")
    env.reset(seed=1003)  # a track whose opening the search for edges misplaces
    frames = [
        env.render(),
        *(env.step(np.float32([0, 0.5, 0])) and env.render() for _ in range(30)),
    ]
    write_video(video := tmp_path / "lap.mp4", frames, 50)
    box = pa.register_video(video, env, FORMAT).placement
    assert (box.x, box.y, box.width, box.height) == (0, 0, 600, 400)
    run = pa.imitate(video, "CarRacing-v3", tmp_path / "run", steps=32, set=QUICK)
    assert (run.recipe, run.algorithm, run.hold) == ("pixels", "bco", 4)
