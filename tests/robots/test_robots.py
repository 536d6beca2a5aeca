"""Meta-World, Fetch, PushT and ViZDoom. `make test-robots` installs those, and runs these."""

from itertools import islice

import numpy as np
import pytest

import playalong as pa
from playalong.agents.episodes import Episode
from playalong.core.frames import FrameFormat
from playalong.datasets.video.encode import write_video
from playalong.games.action_spaces import random_actions
from playalong.games.maker import GameMaker
from playalong.routes.progress import Progress

REACH, PUSH_T = "gymnasium_robotics:FetchReach-v4", "gym_pusht:gym_pusht/PushT-v0"
SMALL = {"width": 128, "height": 128}
DRAWER = "metaworld:Meta-World/MT1", {"env_name": "drawer-open-v3", "seed": 0, **SMALL}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log into the working folder


@pytest.mark.parametrize(("name", "arguments"), [DRAWER, (REACH, SMALL), (PUSH_T, {})])
def test_setting_a_state_draws_it(name, arguments):
    with GameMaker(name, arguments).bare() as game:
        first = game.reset(0).picture.astype(int)
        for action in islice(random_actions(game, np.random.default_rng(3)), 30):
            time_step = game.step(action, draw=False)
        wanted, state = game.picture(time_step.observation).astype(int), game.get_state_vector()
        observation = game.reset(0).observation
        game.set_state_vector(state)
        assert np.abs(game.picture(observation) - wanted).sum() < 0.2 * np.abs(first - wanted).sum()


def test_a_seed_gives_one_meta_world_layout_and_a_success_counts_though_it_is_undone():
    from metaworld.policies import SawyerDrawerOpenV3Policy

    with GameMaker(*DRAWER).bare() as game:
        one, other, again = (game.reset(seed, draw=False).observation.copy() for seed in (1, 2, 1))
        assert np.array_equal(one, again) and not np.array_equal(one, other)
        episode, state, expert = Episode(), again, SawyerDrawerOpenV3Policy()
        for step in range(160):
            shutting = np.float32([0, 1, 0, 0])
            action = expert.get_action(state).clip(-1, 1) if step < 110 else shutting
            state = (time_step := game.step(action, draw=False)).observation
            episode.add_step(time_step.reward, 0, Progress(), time_step.info)
    assert episode.won and not time_step.info["success"]


def test_an_agent_learns_from_videos_to_reach_towards_goals_that_they_do_not_show(tmp_path):
    def reaching(game, seed):
        time_step = game.reset(seed)
        for _ in range(16):
            yield time_step.picture.copy()
            state = time_step.observation
            time_step = game.step(np.r_[5 * (state["desired_goal"] - state["achieved_goal"]), 0])

    videos = [tmp_path / f"{seed}.mp4" for seed in range(8)]
    with GameMaker(REACH, {"width": 240, "height": 240}).bare() as game:
        for seed, video in enumerate(videos):
            write_video(video, reaching(game, seed), game.steps_per_second)
    brief = {"featurizer.frames_a_round": 400, "featurizer.rounds": 6, "featurizer.scales": (2.4,)}
    run = pa.imitate(videos, REACH, tmp_path / "run", steps=80_000, set=brief)
    assert run.recipe == "state" and run.win_rate >= 0.5  # idling wins one game in fifty


def test_a_first_person_video_needs_no_opening_screen(shared):
    maze, clip = "vizdoom.gymnasium_wrapper:VizdoomMyWayHome-v1", "vizdoom-my-way-home.gif"
    with GameMaker(maze, {"render_hud": True}).bare() as game:
        found = pa.register_video(shared / "footage" / "control" / clip, game, FrameFormat(64, 48))
        assert (found.first_frame, len(found.frames)) == (0, 41)
        with pytest.raises(pa.InputError, match="does not show"):
            pa.register_video(
                shared / "footage" / "control" / "acrobot.gif", game, FrameFormat(64, 48)
            )
