import json
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from runs import winning_actions

from playalong import Game, InputError, Route, make_game
from playalong.datasets.video.decode import read_frames
from playalong.envs.zelda import generate_level
from playalong.featurizers.baselines import PixelFeaturizer
from playalong.games.names import remake_game
from playalong.games.zelda.game import ZeldaGame
from playalong.games.zelda.level import load_level
from playalong.games.zelda.rules import Monster, advance

NOTHING, SWORD, LEFT, RIGHT, DOWN, UP = range(6)
SHORT = "wwwww\nwA+gw\nwwwww\n"
NAMES = ["zelda-0", "zelda-1", "zelda-2", "zelda-3", "zelda-4", "zelda-maze"]
seeds = st.integers(0, 2**31 - 1)
plays = st.lists(st.integers(0, 5), min_size=10, max_size=60)


def begun(level, seed=0, **arguments):
    game = ZeldaGame(level, **arguments)
    game.reset(seed=seed)
    return game


def as_trace(state, score, done, win):
    sword = state.visible_sword
    return {
        "pos": list(state.avatar),
        "orientation": list(state.facing),
        "has_key": state.has_key,
        "score": score,
        "done": done,
        "win": win,
        "sword": sword and list(sword),
        "monsters": sorted([monster.kind, *monster.cell] for monster in state.monsters),
    }


def test_every_trace_of_the_java_engine_matches(shared):
    files = sorted((shared / "zelda-traces").glob("*.json"))
    assert len(files) == 18
    for file in files:
        trace = json.loads(file.read_text())
        game, score = begun(trace["level"]), 0
        assert as_trace(game.clone_state(), 0, False, False) == trace["initial"], file.name
        for step, (action, wanted) in enumerate(zip(trace["actions"], trace["steps"], strict=True)):
            _, reward, done, _, info = game.step(action)
            score += reward
            assert as_trace(game.clone_state(), score, done, info["won"]) == wanted, (file, step)


@pytest.mark.parametrize(
    ("kind", "first", "moves", "turns"), [(1, 6, 2, 7), (2, 8, 4, 9), (3, 12, 8, 13)]
)
def test_monsters_keep_their_time(kind, first, moves, turns):
    rows = ["A+g" + "." * 58] + ["." * 61] * 60
    rows[30] = "." * 30 + str(kind) + "." * 30
    level, turned, headings = load_level("\n".join(rows)), set(), Counter()
    game = ZeldaGame(level.text)
    for seed in range(30):
        game.reset(seed=seed)
        state, moved = game.clone_state(), []
        for step in range(1, 51):
            (before,), state = state.monsters, advance(state, NOTHING)
            (after,) = state.monsters
            moved += [step] * (after.cell != before.cell)
            if after.heading != before.heading:
                turned.add(step)
                headings[after.heading] += 1
        assert moved == list(range(first, 51, moves))
    assert sorted(turned) == list(range(first, 51, turns))
    assert len(headings) == 4
    assert min(headings.values()) > 0.12 * headings.total()


def about_to_move(level, *monsters, **fields):
    """A state whose quick monsters, each a cell and a heading, move in the next tick."""
    quick = tuple(Monster(1, cell, heading, 0) for cell, heading in monsters)
    return begun(level).clone_state()._replace(tick=7, monsters=quick, **fields)


def test_meetings_with_monsters():
    row, left, right = "A....+g\n", (-1, 0), (1, 0)
    assert not advance(about_to_move(row, ((1, 0), left)), RIGHT).dead  # they swap cells
    slain = advance(about_to_move(row, ((2, 0), left), sword=(1, 0), swung_at=7), RIGHT)
    assert (slain.dead, slain.monsters, slain.score) == (True, (), 1)
    for swung_at, survivors in ((2, 0), (1, 1)):  # the sword kills a tick after it fades
        state = about_to_move(row, ((2, 0), left), sword=(1, 0), swung_at=swung_at)
        assert len(advance(state, NOTHING).monsters) == survivors
    bumped = advance(about_to_move(row, ((2, 0), right), ((4, 0), left)), NOTHING)
    assert [monster.cell for monster in bumped.monsters] == [(2, 0), (3, 0)]
    both = advance(about_to_move(row, ((6, 0), right), avatar=(5, 0), has_key=True), RIGHT)
    assert (both.won, both.dead, both.score) == (True, True, 0)


def test_an_episode_is_cut_at_2000_steps():
    game = begun(SHORT)
    assert [game.step(NOTHING)[3] for _ in range(2000)] == [False] * 1999 + [True]


@pytest.mark.parametrize("arguments", [{}, {"level": [1, 4], "selection": "random"}])
def test_check_env(arguments):
    game = gym.make("playalong/Zelda-v0", **arguments).unwrapped
    check_env(game)
    assert game.reset()[0].shape == (90, 130, 3)


@given(seed=seeds, first=plays, then=plays)
def test_a_snapshot_replays_in_any_game(seed, first, then):
    game, other = begun(4, seed), begun(0)
    for action in first:
        game.step(action)
    snapshot = game.clone_state()
    wanted = [game.step(action) for action in then]
    for replayer in (game, other):
        replayer.restore_state(snapshot)
        for action, (picture, *rest) in zip(then, wanted, strict=True):
            seen, *outcome = replayer.step(action)
            assert np.array_equal(seen, picture)
            assert outcome == rest


def test_a_finished_game_goes_on_from_a_snapshot():
    game = make_game("zelda", level=SHORT)
    game.reset()
    snapshot = game.unwrapped.clone_state()
    for _ in range(2):
        assert [game.step(RIGHT)[1:3] for _ in range(3)] == [(1, False), (1, True), (0, True)]
        game.unwrapped.restore_state(snapshot)


def test_the_picture_shows_the_facing_and_a_sword_off_the_edge_is_harmless():
    game = begun("A\n+\ng")
    pictures = [game.step(turn)[0] for turn in (LEFT, DOWN, UP, RIGHT)]
    assert len({picture.tobytes() for picture in pictures}) == 4
    assert np.array_equal(game.step(SWORD)[0], pictures[-1])


def solver_wins(game, seed):
    actions = winning_actions(game, seed)
    game.reset(seed=seed)
    return [game.step(action)[4]["won"] for action in actions][-1]


@pytest.mark.parametrize("name", NAMES)
def test_the_solver_wins_the_built_in_levels(name):
    assert all(solver_wins(make_game(name), seed) for seed in range(3))


@given(seed=seeds, difficulty=st.floats(0, 1))
def test_generated_levels_can_be_won(seed, difficulty):
    text = generate_level(seed, difficulty)
    assert text == generate_level(seed, difficulty)
    level = load_level(text)
    assert (level.width, level.height, len(level.monsters)) == (13, 9, round(5 * difficulty))
    assert solver_wins(ZeldaGame(text), seed)


def test_harder_generated_levels_take_longer():
    easy, hard = (
        np.mean([len(winning_actions(ZeldaGame(generate_level(s, d)), 0)) for s in range(5)])
        for d in (0, 1)
    )
    assert hard > 2 * easy


def levels_played(selection, wins):
    levels = [SHORT.replace("wwwww", top, 1) for top in ("wwwww", ".wwww", "..www")]
    game, played = begun(levels, selection=selection), []
    for win in wins:
        played.append(levels.index(game.clone_state().level.text))
        for _ in range(2 * win):
            game.step(RIGHT)
        game.reset()
    return played


def test_level_selection():
    assert levels_played("sequence", [0] * 5) == [0, 1, 2, 0, 1]
    assert levels_played("rising", [1, 1, 0] + [1] * 11) == [0] * 6 + [1] * 3 + [2] * 5
    drawn = levels_played("random", [0] * 30)
    assert drawn == levels_played("random", [0] * 30) != levels_played("sequence", [0] * 30)
    assert set(drawn) == {0, 1, 2}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"level": "wwww\n\nwA#g\n"}, "line 3, column 3: '#' is not a cell"),
        ({"level": "www\nA+gw\nwwww"}, "line 1, column 4: this row has 3 cells"),
        ({"level": "A+g\n.A."}, "line 2, column 2: a second avatar"),
        ({"level": "A+g" + "." * 200 + "\n"}, "column 201: a level has at most"),
        ({"level": "A.g\n"}, "has no key"),
        ({"level": "\n"}, "holds no level"),
        ({"level": 5}, "must be 0 to 4"),
        ({"level": "absent.txt"}, "absent.txt: cannot be read"),
        ({"level": []}, "empty list"),
        ({"level": [0, "maze"]}, "one size"),
        ({"selection": "best"}, "selection must be"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        make_game("zelda", **arguments)


@pytest.mark.parametrize(("level", "cause"), [("Ag+\n", "no key"), ("A+wg\n", "a door")])
def test_the_solver_says_why_a_level_cannot_be_won(level, cause):
    with pytest.raises(InputError, match=cause):
        winning_actions(ZeldaGame(level), 0)


def test_a_solver_video_pays_the_solver_after_the_level_file_is_gone(cli, tmp_path):
    file, video = tmp_path / "my: level@2.txt", tmp_path / "a.mkv"
    file.write_text(generate_level(1, 0.3), "utf-16", newline="\r\n")
    figures = cli("record", f"zelda@{file}", "--solver", "--out", video, "--json").figures
    game = make_game(f"zelda@{file}")
    actions = winning_actions(game, 0)
    assert (figures["steps"], figures["score"] >= 2) == (len(actions), True)
    opening = game.reset(seed=0)[0]
    assert np.array_equal(next(iter(read_frames(video))), opening)
    Route.from_video(video, PixelFeaturizer(), env=game).save(tmp_path / "route")
    file.unlink()

    assert np.array_equal(remake_game(Route.load(tmp_path / "route").game).reset()[0], opening)
    paid = gym.make("playalong/ZeldaImitation-v0", route=str(tmp_path / "route"))
    assert np.array_equal(paid.reset(seed=0)[0], opening)
    steps = [paid.step(action) for action in actions]
    assert steps[-1][4]["won"]
    assert sum(step[1] for step in steps) == sum(step[4]["imitation_reward"] for step in steps) > 0
    check_env(paid.unwrapped)


def test_the_solver_is_recorded_with_the_uploaded_look(cli, tmp_path):
    flags = ("--solver", "--look", "uploaded", "--json", "--out")
    assert cli("record", "zelda-maze", *flags, tmp_path / "a.mp4").figures["score"] == 2
    refused = cli("record", "CartPole-v1", *flags, tmp_path / "b.mp4")
    assert (refused.code, "solver" in refused.err) == (2, True)


@pytest.mark.parametrize("name", NAMES[:5])
def test_a_route_requires_the_key_to_go_and_no_monster_to_come_or_go(name):
    game = make_game(name)
    for seed in range(3):
        time_steps = Game(game).replay(winning_actions(game, seed), seed)
        frames = np.array([time_step.picture.copy() for time_step in time_steps])
        route = Route.from_video(frames, PixelFeaturizer(), env=game)
        level, (height, width) = game.unwrapped.clone_state().level, route.frames.shape[1:3]
        rows = level.text.split()
        ((pixels, _, _),) = route.course.gates.values()
        y, x = np.mean(np.divmod(pixels, width), axis=1)
        assert rows[int(y * level.height / height)][int(x * level.width / width)] == "+"
