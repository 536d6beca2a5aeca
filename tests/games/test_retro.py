"""Other consoles, on the one game that comes with stable-retro."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import playalong as pa
from playalong.core.budget import Budget
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.encode import write_video
from playalong.followers.follower import FollowTask, SharedTask
from playalong.followers.render.follower import Renderer
from playalong.followers.render.settings import RenderSettings
from playalong.games.maker import GameMaker

pytest.importorskip("stable_retro", reason="needs the retro extra")

TITLE = "Airstriker-Genesis-v0"
NAME = f"retro@{TITLE}"
ACTIONS = np.random.default_rng(0).choice([0, 3, 6, 9, 12, 15], 60).repeat(2).tolist()


def outcomes(game, actions):
    return [(hash(each.picture.tobytes()), each.reward) for each in map(game.step, actions)]


def exact_game():
    game = pa.Game(pa.make_game(NAME, exact=True))
    game.reset(0)
    return game


def in_another_process(code):
    """The stock env needs the only emulator, which this process keeps."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    return done.stdout.strip() or done.stderr


def test_it_is_a_gymnasium_env():
    check_env(pa.make_game(NAME).unwrapped, skip_render_check=True)


def test_games_that_take_turns_play_as_each_would_alone():
    plans = [ACTIONS, ACTIONS[::-1]]
    alone = [outcomes(exact_game(), plan) for plan in plans]
    games, together = [exact_game(), exact_game()], [[], []]
    for step in range(len(ACTIONS)):
        for game, plan, seen in zip(games, plans, together, strict=True):
            seen += outcomes(game, [plan[step]])
    assert together == alone and alone[0] != alone[1]


def test_a_snapshot_is_small_and_neither_gains_nor_loses_points():
    game = exact_game()
    outcomes(game, ACTIONS[:20])
    snapshot, copy = game.snapshot(), pickle.loads(pickle.dumps(game))
    first = outcomes(game, ACTIONS[20:])
    game.restore(snapshot)
    assert outcomes(game, ACTIONS[20:]) == first == outcomes(copy, ACTIONS[20:])
    assert sum(reward for _, reward in first) > 0 and len(pickle.dumps(snapshot)) < 30_000


@pytest.mark.expensive
def test_action_ids_replay_in_the_stock_env():
    *_, last = time_steps = list(exact_game().replay(ACTIONS, 0))
    stock = in_another_process(
        "import stable_retro as r\n"
        f"env = r.make({TITLE!r}, use_restricted_actions=r.Actions.DISCRETE, render_mode=None)\n"
        f"env.reset(); steps = [env.step(a) for a in {ACTIONS} for _ in range(4)]\n"
        "print(sum(step[1] for step in steps), steps[-1][0].sum())"
    )
    assert stock == f"{sum(each.reward for each in time_steps)} {last.picture.sum()}"


@pytest.mark.expensive
def test_a_compressed_clip_that_begins_one_move_in_is_decoded(tmp_path):
    played = [6, *ACTIONS[:70]]
    game = pa.Game(pa.make_game(NAME, exact=True, frameskip=2))
    _, *time_steps = game.replay(np.repeat(played, 2), 0)
    write_video(tmp_path / "a.mp4", [each.picture for each in time_steps], 30)
    task = FollowTask(GameMaker(NAME), None, Budget(steps=20_000), 0, Clip(tmp_path / "a.mp4"), 1)
    found = Renderer.required(SharedTask(task), RenderSettings(idle_frames=60)).exactly()
    score = sum(each.reward for each in found.replay(exact_game()))
    assert found.reproduced and score == sum(each.reward for each in time_steps) > 0


@pytest.mark.expensive
def test_the_stock_env_is_refused_with_the_name_to_give():
    message = in_another_process(
        "import stable_retro as r, playalong as pa\n"
        f"pa.record(lambda: r.make({TITLE!r}, render_mode='rgb_array'), 'never.mp4', steps=2)"
    )
    assert "InputError" in message and NAME in message


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("retro@Nothing-Nes-v0", {}, "no such game"),
        ("retro@SuperMarioBros-Nes-v0", {}, "has no ROM"),
        (NAME, {"state": "Level9"}, "Level1"),
    ],
)
def test_a_game_that_cannot_be_made_says_why_and_disturbs_no_other(name, arguments, cause):
    game, wanted = exact_game(), outcomes(exact_game(), ACTIONS[:20])
    before = outcomes(game, ACTIONS[:10])
    with pytest.raises(pa.InputError, match=cause):
        pa.make_game(name, **arguments)
    assert before + outcomes(game, ACTIONS[10:20]) == wanted
