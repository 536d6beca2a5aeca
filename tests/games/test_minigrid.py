import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import winning_actions

from playalong import Game, InputError, Route, make_game
from playalong.featurizers.baselines import PixelFeaturizer
from playalong.games.names import remake_game


@pytest.mark.parametrize("name", ["doorkey", "BabyAI-GoToLocal-v0"])
def test_check_env(name):
    game = make_game(name).unwrapped
    check_env(game)
    assert game.reset()[0].shape == (96, 96, 3)


@pytest.mark.parametrize("name", ["MiniGrid-DoorKey-8x8-v0", "MiniGrid-KeyCorridorS3R1-v0"])
def test_pictures_and_rewards_are_minigrids_own(name):
    ours, theirs = make_game(f"{name}@3"), gym.make(name).unwrapped
    actions = winning_actions(ours, 0)
    ours.reset(seed=9)
    theirs.reset(seed=3)
    for action in actions:
        picture, *outcome, info = ours.step(action)
        assert outcome == list(theirs.step(action)[1:4])
        assert np.array_equal(picture, theirs.get_frame(highlight=False, tile_size=12))
    assert info["won"]


def test_a_layout_is_fixed_only_when_asked():
    def layouts(name):
        game = make_game(name)
        return len({game.reset(seed=seed)[0].tobytes() for seed in range(5)})

    assert (layouts("doorkey"), layouts("MiniGrid-DoorKey-8x8-v0")) == (1, 5)


@settings(max_examples=15)
@given(
    name=st.sampled_from(["MiniGrid-Dynamic-Obstacles-8x8-v0", "BabyAI-PickupLoc-v0"]),
    seed=st.integers(0, 1000),
    actions=st.lists(st.integers(0, 2), min_size=5, max_size=15),
)
def test_a_snapshot_replays_again_and_again(name, seed, actions):
    game = make_game(name).unwrapped
    game.reset(seed=seed)
    snapshot, plays = game.clone_state(), []
    for _ in range(3):
        plays.append([(step[0].tobytes(), *step[1:]) for step in map(game.step, actions)])
        game.reset()
        game.restore_state(snapshot)
    assert plays[0] == plays[1] == plays[2]


def test_babyai_is_quiet(capsys):
    ours, theirs = make_game("BabyAI-GoToLocal-v0"), gym.make("BabyAI-GoToLocal-v0")
    for game, prints in ((theirs, True), (ours, False)):
        for seed in range(30):
            game.reset(seed=seed)
        assert bool(capsys.readouterr().out) == prints


def test_the_solver_follows_a_mission_in_two_parts():
    game = make_game("BabyAI-GoToSeqS5R2-v0@5")
    actions = winning_actions(game, 0)
    assert " after " in game.reset(seed=0)[1]["mission"]
    assert [game.step(action)[4]["won"] for action in actions][-1]


def test_a_solver_video_makes_a_route_that_remembers_its_layout(cli, tmp_path):
    video, name = tmp_path / "a.mp4", "MiniGrid-DoorKey-5x5-v0@4"
    flags = ("--solver", "--look", "uploaded", "--json", "--out", video)
    assert cli("record", name, *flags).figures["score"] > 0.9
    game = make_game(name)
    route = Route.from_video(video, PixelFeaturizer(), env=game)
    assert np.array_equal(remake_game(route.game).reset(seed=1)[0], game.reset(seed=2)[0])


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("MiniGrid-Nothing-v0", {}, "no such game"),
        ("MiniGrid-Empty-5x5-v0@x", {}, "whole number"),
        ("doorkey", {"layout": -1}, "whole number"),
        ("doorkey", {"game": "this:CartPole-v1"}, "no such game"),
    ],
)
def test_bad_names_are_refused(name, arguments, cause):
    with pytest.raises(InputError, match=cause):
        make_game(name, **arguments)


def test_a_missing_extra_gets_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid", None)
    with pytest.raises(InputError, match=r"pip install '\.\[minigrid\]'"):
        make_game("doorkey")


def test_a_users_minigrid_keeps_its_own_members():
    from minigrid.envs import EmptyEnv

    class Own(EmptyEnv):
        search_actions = (0, 2)

    game = Game(Own())
    assert game.actions == [0, 2] and game.member("idle_action") == 6
