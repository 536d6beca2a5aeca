import os
import shutil
import signal
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from playalong import ImitationWrapper, InputError, Route, make_game
from playalong.datasets.video.decode import read_frames
from playalong.featurizers.baselines import PixelFeaturizer
from playalong.games.adapter import Game
from playalong.games.controls import controls_for
from playalong.workflows.record import record

CORRIDOR = "wwwwwwww\nwA..+.gw\nwwwwwwww\n"


@pytest.fixture(scope="module")
def display():
    """A virtual screen of these tests' own."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Xvfb and xdotool on PATH")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "800x800x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture
def play(display, cli, monkeypatch):
    """Run `record --keyboard` while xdotool sends these key events to its window."""
    import pygame

    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")

    def run(events, *arguments):
        finished = threading.Event()

        def type_keys():
            focus = f"search --sync --onlyvisible --pid {os.getpid()} windowfocus"
            try:
                for words in (f"{focus} sleep 0.3", events):
                    subprocess.run(["xdotool", *words.split()], check=True, timeout=15)
            finally:
                if not finished.wait(15):  # fail, rather than hang
                    pygame.event.post(pygame.event.Event(pygame.QUIT))
                    raise TimeoutError("the keys did not end the game")

        with ThreadPoolExecutor() as pool:
            typist = pool.submit(type_keys)
            try:
                result = cli("record", *arguments, "--keyboard", "--json")
            finally:
                finished.set()
            typist.result()
        return result

    return run


def test_each_key_is_one_turn_of_minigrid(play, tmp_path, monkeypatch):
    import pygame

    with monkeypatch.context() as earlier:  # as a game that draws with pygame leaves it
        earlier.setenv("SDL_VIDEODRIVER", "offscreen")
        pygame.display.init()
    keys = "key Left Up x Right p Up Escape"
    assert play(keys, "doorkey", "--out", tmp_path / "a.mkv").figures["steps"] == 5
    game = make_game("doorkey")
    screens = [game.reset()[0]] + [game.step(action)[0] for action in (0, 2, 1, 3, 2)]
    assert np.array_equal(list(read_frames(tmp_path / "a.mkv")), screens)


def test_a_held_key_wins_zelda_and_is_paid_by_a_route(play, tmp_path):
    (tmp_path / "level.txt").write_text(CORRIDOR)
    name = f"zelda@{tmp_path / 'level.txt'}"
    record(name, tmp_path / "solver.mkv", solver=True)
    route = Route.from_video(tmp_path / "solver.mkv", PixelFeaturizer(), env=make_game(name))
    route.save(tmp_path / "route")
    flags = ("--route", tmp_path / "route", "--out", tmp_path / "a.mkv")
    figures = play("keydown Right", name, *flags).figures
    subprocess.run(["xdotool", "keyup", "Right"], check=True)
    assert (figures["score"], figures["steps"]) == (2, 5)
    paid = ImitationWrapper(make_game(name), route)
    paid.reset()
    steps = [paid.step(3) for _ in range(5)]
    assert figures["imitation_return"] == sum(step[1] for step in steps) > 0
    assert figures["checkpoint"] == steps[-1][4]["checkpoint"]


def test_ctrl_c_keeps_what_was_played(play, tmp_path, monkeypatch):
    def step_and_interrupt(game, action, draw, step=Game.step):
        signal.raise_signal(signal.SIGINT)
        return step(game, action, draw)

    monkeypatch.setattr(Game, "step", step_and_interrupt)
    assert play("key Left", "doorkey", "--out", tmp_path / "a.mkv").figures["steps"] == 1
    assert len(list(read_frames(tmp_path / "a.mkv"))) == 2


def test_leaving_at_once_writes_nothing(play, tmp_path):
    result = play("key Escape", "zelda", "--out", tmp_path / "a.mp4")
    assert (result.code, "nothing was played" in result.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_keys_combine():
    atari, zelda = make_game("montezuma"), make_game("zelda")
    atari.reset()
    names = [action.name for action in atari.unwrapped.ale.getMinimalActionSet()]
    for keys, name in (
        ([], "NOOP"),
        (["space", "left"], "LEFTFIRE"),
        (["up", "right", "space"], "UPRIGHTFIRE"),
        (["left", "right"], "RIGHT"),
        (["right", "left"], "LEFT"),
    ):
        assert names[controls_for(Game(atari)).action(keys)] == name
    assert controls_for(Game(zelda)).action(["up", "space"]) == 1
    digits = controls_for(Game(make_game("CartPole-v1")))
    assert (digits.action(["1"]), digits.uses("2"), digits.real_time) == (1, False, False)


def test_keyboard_play_says_what_it_lacks(tmp_path, monkeypatch):
    out = tmp_path / "a.mp4"
    with pytest.raises(InputError, match="add --keyboard"):
        record("zelda", out, route=tmp_path)
    with pytest.raises(InputError, match="only one"):
        record("zelda", out, keyboard=True, solver=True)
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    with pytest.raises(InputError, match="needs a display"):
        record("zelda", out, keyboard=True)
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(InputError, match=r"pip install '\.\[window\]'"):
        record("zelda", out, keyboard=True)
    assert not list(tmp_path.iterdir())


def test_rollout_shows_the_agent_in_a_window(display, cli, monkeypatch, tmp_path):
    import pygame

    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
    with zipfile.ZipFile(Path(__file__).parents[1] / "samples" / "v1" / "run.zip") as archive:
        archive.extractall(tmp_path)
    shown, flip = [], pygame.display.flip

    def keep_and_flip():
        shown.append(pygame.surfarray.array3d(pygame.display.get_surface()))
        flip()

    monkeypatch.setattr(pygame.display, "flip", keep_and_flip)
    flags = ("--window", "--episodes", 1, "--patience", 5, "--json")
    assert cli("rollout", tmp_path / "run", *flags).figures["lengths"] == [len(shown)]
    assert shown[0].any() and not np.array_equal(shown[0], shown[-1])
