"""`follow`, `route` and `imitate` on a game that has no rooms, key or single avatar."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from stock_atari import ASTERIX_PLAY, save_gif, stock

import playalong as pa
from playalong.core.budget import Budget
from playalong.datasets.video.decode import read_frames
from playalong.demos.judging.verdict import Parting
from playalong.featurizers.default import choose_featurizer
from playalong.featurizers.scenery import SceneryFeaturizer
from playalong.followers.auto import AutoSettings, auto
from playalong.followers.render.follower import render
from playalong.workflows.inputs import Inputs
from playalong.workflows.route import make_route

pytestmark = pytest.mark.expensive

GAME = "ALE/Asterix-v5"
QUICK = ("--env", GAME, "--featurizer", "scenery", "--json")
PLAY = np.concatenate([ASTERIX_PLAY, np.random.default_rng(2).integers(9, size=40).repeat(12)])


def actions_of(path):
    return list(map(int, Path(path).read_text().split()))


@pytest.fixture(scope="module")
def screens():
    return stock("asterix", PLAY)[0]


@pytest.fixture(scope="module")
def found(screens, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    video = save_gif(folder / "a.gif", screens[:561:4])
    return pa.follow(video, GAME, folder / "out", steps=7000, workers=2, whole_steps=True)


def test_both_action_files_replay_in_stock_ale_to_the_clips_score(found, screens):
    assert (found.reproduced, found.matched, found.judged) == (True, 1, "frame by frame")
    assert (found.stopped, found.frameskip, found.parts_at) == ("finished", 4, None)
    again, score = stock("asterix", actions_of(found.figures["frame_actions"]))
    assert np.array_equal(again[::4], screens[:561:4])
    assert stock("asterix", actions_of(found.figures["actions"]), 4)[1] == score == found.score > 0
    assert len(list(read_frames(found.figures["video"]))) == found.length + 1


def test_a_decoded_clip_fits_no_featurizer_and_its_report_shows_both_sides(found, browser):
    assert (found.figures["featurizer_game_steps"], found.figures["checkpoints"]) == (0, None)
    assert not Path(found.figures["route"], "featurizer").exists()
    page = browser.new_page()
    page.goto(Path(found.figures["report"]).as_uri())
    assert f"a score of {found.score:,.0f}" in page.inner_text("#verdict")
    assert page.locator("#pairs img").count() == 6


def test_the_route_is_made_of_the_runs_own_pictures_and_an_agent_clones_it(found, tmp_path):
    folder = Path(found.figures["route"])
    before, route = sorted(folder.rglob("*")), pa.Route.load(folder)
    assert sorted(folder.rglob("*")) == before
    last = len(list(read_frames(route.name))) - 1  # Pillow has merged equal frames
    assert len(route.frames) == 141 and route.source_frame(140) == found.video_frame == last
    assert pa.load_demonstration(found.figures["route"]).actions == found.actions
    assert route.featurizer.game_steps > 0 and found.cursors[-1] == len(route) == len(found.route)
    trained = pa.imitate(found.figures["route"], GAME, tmp_path / "run", steps=16, envs=2)
    assert trained.used == {"search": True, "cloning": True, "snapshot_starts": True}


def test_a_run_that_only_single_frames_can_play_says_so_and_record_replays_it(cli, tmp_path):
    shown, score = stock("asterix", np.concatenate([[0, 0], ASTERIX_PLAY, [0]]))
    video, out = save_gif(tmp_path / "a.gif", shown[::3]), tmp_path / "out"
    figures = cli("follow", video, *QUICK, "--out", out).figures
    assert figures["reproduced"] and figures["frameskip"] == 1
    assert "an action for every frame" in figures["reason"]
    assert actions_of(out / "actions.txt") == actions_of(out / "actions.skip1.txt")
    flags = ("--actions", out / "actions.txt", "--out", tmp_path / "b.mp4", "--json")
    assert cli("record", GAME, *flags).figures["score"] == score == figures["score"]

    figures = cli("follow", video, *QUICK, "--out", out, "--force", "--whole-steps").figures
    assert figures["reproduced"] and figures["frameskip"] == 4
    assert stock("asterix", actions_of(out / "actions.txt"), 4)[1] == score
    assert np.array_equal(stock("asterix", actions_of(out / "actions.skip1.txt"))[0][-1], shown[-1])


def test_a_route_keeps_a_long_run_of_single_frames_as_it_is(tmp_path):
    shown, score = stock("asterix", np.concatenate([[0, 0], ASTERIX_PLAY, [0]]))
    video, follower = save_gif(tmp_path / "a.gif", shown[::3]), AutoSettings(long_run=100)
    options = {"featurizer": "scenery", "follower": partial(auto, settings=follower)}
    inputs = Inputs.checked(video, GAME, **options)
    route, found = make_route(inputs, Budget(steps=7000), 1, search=True)
    assert stock("asterix", found.actions)[1] == score > 0
    assert found.is_finer and found.cursors[-1] == len(route)


@pytest.mark.parametrize(
    ("given", "method", "frames"), [(None, "control", 28), ("scenery", "scenery", 47)]
)
def test_a_short_run_becomes_the_video_until_it_parts_if_it_shows_an_avatar(
    screens, tmp_path, monkeypatch, given, method, frames
):
    def partly(task):
        found = render(task)
        parting = Parting(36, screens[0], screens[0])  # 108 frames in, which is 27 steps
        verdict = replace(found.verdict, matched=0.4, reproduced=False, parting=parting)
        return replace(found, verdict=verdict)

    def past_an_opening(game, effort, starts):
        return choose_featurizer(game, 0.1, starts) if starts else SceneryFeaturizer()

    monkeypatch.setattr("playalong.workflows.planner._LEAST_EFFORT", 0.1)
    monkeypatch.setattr("playalong.routes.footage.choose_featurizer", past_an_opening)
    video = save_gif(tmp_path / "a.gif", screens[:141:3])
    inputs = Inputs.checked(video, GAME, featurizer=given, follower=partly)
    route, found = make_route(inputs, Budget(steps=3000), 1, search=True)
    assert (route.featurizer.method, len(route.frames)) == (method, frames)
    if given is None:
        assert found.is_finer and len(found.cursors) == frames - 1


def test_a_mid_game_clip_is_named_as_such_and_joins_an_earlier_run(
    found, screens, cli, tmp_path, browser
):
    video = save_gif(tmp_path / "b.gif", screens[500::4])
    alone = cli("follow", video, *QUICK, "--out", tmp_path / "alone", "--steps", 12_000).figures
    assert (alone["stopped"], alone["reproduced"]) == ("mid-game", False)
    assert "--after" in alone["reason"]
    page = browser.new_page()
    page.goto(Path(alone["report"]).as_uri())
    assert "mid-game" in page.inner_text("#verdict") and page.locator("#parting img").count() == 2

    after = ("--after", Path(found.figures["actions"]).parent, "--out", tmp_path / "joined")
    joined = cli("follow", video, *QUICK, *after).figures
    assert joined["reproduced"] and joined["score"] == stock("asterix", PLAY)[1]


def test_after_refuses_what_it_cannot_join(found, screens, cli, tmp_path):
    earlier = shutil.copytree(Path(found.figures["actions"]).parent, tmp_path / "earlier")
    video, saved = save_gif(tmp_path / "b.gif", screens[-20:]), earlier / "search.json"

    def refusal(*flags):
        result = cli("follow", video, *QUICK, "--out", tmp_path / "o", "--after", earlier, *flags)
        assert result.code == 2 and not (tmp_path / "o").exists()
        return result.err

    assert "another game" in refusal("--env", "ALE/Pong-v5")
    assert "auto or render" in refusal("--follower", "explore")
    assert "cannot replace" in refusal("--out", earlier, "--force")
    assert "nowhere" in refusal("--after", tmp_path / "nowhere")
    saved.write_text(json.dumps({**json.loads(saved.read_text()), "finished": False}))
    assert "unfinished" in refusal()
