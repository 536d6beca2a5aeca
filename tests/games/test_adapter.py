"""Any game's pictures, actions, settings and snapshots are read as they are."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from corridor import RIGHT, Corridor, corridor_route, draw
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TransformObservation

import playalong as pa
from playalong.games.maker import GameMaker
from playalong.games.probing import idle_action


def observing(change, render_mode=None):
    return TransformObservation(Corridor(render_mode), change, None)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: np.dstack([frame, np.full((64, 64), 255, np.uint8)]),
        lambda frame: {"state": {"speed": 1.0}, "sensors": {"front": {"camera": frame}}},
        lambda frame: (np.zeros(3), frame),
        lambda frame: {"image": np.full((7, 7, 3), 2, np.uint8), "camera": frame},
    ],
    ids=["rgba", "nested", "tuple", "beside codes"],
)
def test_the_picture_is_found(change):
    assert np.array_equal(pa.Game(observing(change)).reset().picture, draw(0))


def test_a_grid_of_codes_is_not_a_picture():
    def codes(frame):
        return {"image": np.full((7, 7, 3), 2, np.uint8)}

    env = pa.ImitationWrapper(observing(codes, "rgb_array"), corridor_route())
    env.reset()
    assert env.step(RIGHT)[1] == 1
    with pytest.raises(pa.InputError, match="render_mode"):
        pa.Game(observing(codes)).reset()
    space = gym.spaces.Dict(image=gym.spaces.Box(0, 255, (7, 7, 3), np.uint8))
    games = SyncVectorEnv([lambda: TransformObservation(Corridor(), codes, space)])
    with pytest.raises(pa.InputError, match="uint8 pictures"):
        pa.VectorImitationWrapper(games, corridor_route()).reset()


def test_the_idle_action_is_the_games_own_or_the_stillest():
    shifted = gym.wrappers.TransformAction(
        Corridor(), lambda a: (a + 1) % 2, gym.spaces.Discrete(2)
    )
    assert idle_action(pa.Game(shifted)) == 1
    assert idle_action(pa.Game(pa.make_game("doorkey"))) == 6


def test_an_atari_games_settings_are_used_and_a_misspelt_one_is_refused():
    settings = {"full_action_space": True, "mode": 1, "max_episode_steps": 3}
    env = pa.make_game("ALE/Pong-v5", **settings)
    env.reset()
    assert env.action_space.n == 18 and [env.step(0)[3] for _ in range(3)] == [False, False, True]
    assert GameMaker(env).description["arguments"] == {"game": "pong", **settings}
    for wrong, cause in (({"frame_skip": 2}, "frame_skip"), ({"mode": 99}, "mode must be one of")):
        with pytest.raises(pa.InputError, match=cause):
            pa.make_game("montezuma", **wrong)


def frames_a_step(env):
    """Played with a new action at each step, and how often the first frame kept the old one."""
    game, lengths, stuck = env.unwrapped, set(), 0
    game.reset(seed=0)
    for step in range(60):
        before, held = game.ale.getEpisodeFrameNumber(), game._held
        game.step(2 + step % 2)
        lengths.add(game.ale.getEpisodeFrameNumber() - before)
        stuck += game._held == held
    return lengths, stuck > 0


@pytest.mark.parametrize(
    ("name", "options", "played"),
    [
        ("PongNoFrameskip-v4", {}, ({1}, False)),
        ("PongNoFrameskip-v0", {}, ({1}, True)),
        ("Pong-v4", {}, ({2, 3, 4}, False)),
        ("Pong-v4", {"exact": True}, ({3}, False)),
        ("PongNoFrameskip-v4", {"frameskip": 5}, ({5}, False)),
    ],
)
def test_an_ale_id_keeps_its_own_frame_skip_and_stickiness(name, options, played):
    env = pa.make_game(name, **options)
    assert frames_a_step(env) == played
    assert frames_a_step(GameMaker.for_saved(GameMaker(env).description, None)().env) == played


def test_actions_stick_as_often_as_in_ale():
    game, held = pa.make_game("montezuma", frameskip=1).unwrapped, []
    game.reset(seed=0)
    for _ in range(1000):
        other = 0 if game._held else 1
        game.step(other)
        held.append(game._held != other)
    assert 0.2 < np.mean(held) < 0.3


@pytest.mark.parametrize("make", [pa.make_game, gym.make], ids=["ours", "stock"])
def test_a_held_action_does_not_leak_across_a_restore(make):
    pa.make_game("ALE/Pong-v5")  # which registers ALE's ids
    game = pa.Game(make("ALE/MontezumaRevenge-v5", repeat_action_probability=0.6))
    *_, _ = game.replay([0] * 10, 0)
    snapshot, ale = game.snapshot(), game.env.unwrapped.ale
    x = ale.getRAM()[42]
    for _ in range(10):
        for _ in range(3):
            game.step(3)
        game.restore(snapshot, same_chance=False)
        game.step(0), game.step(0)
        assert ale.getRAM()[42] == x


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("name", ["montezuma", "zelda-4", "doorkey", "coinrun"])
def test_our_games_copy_and_keep_their_state_if_they_have_snapshots(name, twin_of):
    env, actions = pa.make_game(name), [1, 2, 2, 3, 4, 2] * 2
    *_, _ = pa.Game(env).replay(actions, 0)
    twin = twin_of(env)
    if not pa.Game(env).has_snapshots:
        env.reset(seed=0), twin.reset(seed=0)
    for action in actions:
        assert np.array_equal(env.step(action)[0], twin.step(action)[0])


def test_a_game_with_the_users_own_wrappers_is_not_saved_as_the_bare_one():
    env = pa.make_game("zelda")
    assert GameMaker(env).description["id"] == "playalong/Zelda-v0"
    assert GameMaker(gym.wrappers.GrayscaleObservation(env)).description is None


@pytest.mark.parametrize("name", ["ALE/Pong-v5", "ALE/Asterix-v5"])
def test_a_seeded_reset_of_a_played_game_is_a_new_games(name):
    played, new = (pa.Game(pa.make_game(name)) for _ in range(2))
    actions = np.random.default_rng(0).choice(played.actions, 80).tolist()
    list(played.replay(actions[::-1], 1))
    for one, other in zip(played.replay(actions, 2), new.replay(actions, 2), strict=True):
        assert np.array_equal(one.picture, other.picture)
