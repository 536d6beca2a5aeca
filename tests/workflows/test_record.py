import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playalong import Clip, InputError, make_game
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.datasets.truth import read_truth
from playalong.datasets.video.decode import probe, read_frames, read_sound
from playalong.games.action_files import frameskip_of, read_actions, write_actions
from playalong.workflows.record import record

NOOP, JUMP, RIGHT, DOWN = 0, 1, 3, 5
ACTIONS = [NOOP] * 10 + [JUMP] + [NOOP] * 9 + [DOWN] * 10 + [RIGHT] * 4


@pytest.fixture(scope="module")
def replay():
    """The screen and RAM after each of ACTIONS, at a frame skip of 3."""
    game = make_game("montezuma", exact=True, frameskip=3)
    ale = game.unwrapped.ale
    states = [(game.reset(seed=0)[0], ale.getRAM())]
    return states + [(game.step(action)[0], ale.getRAM()) for action in ACTIONS]


def test_a_native_recording_is_the_games_own_pixels(cli, tmp_path, replay):
    actions, out = tmp_path / "walk.skip3.txt", tmp_path / "a.mkv"
    write_actions(actions, ACTIONS)
    figures = cli("record", "montezuma", "--actions", actions, "--out", out, "--json").figures
    assert (figures["frameskip"], figures["steps"], figures["framerate"]) == (3, 34, 20)
    assert np.array_equal(list(read_frames(out)), [screen for screen, _ in replay])
    assert cli("record", "montezuma", "--out", out).code == 2


def test_truth_and_sound_line_up_with_an_uploaded_recording(tmp_path, replay):
    out = tmp_path / "a.mp4"
    extras = {"look": "uploaded", "title_card": True, "side_panel": True, "sound": True}
    figures = record(
        "montezuma", out, actions=ACTIONS, frameskip=3, seed=5, truth=tmp_path / "a.npz", **extras
    )
    truth, title = read_truth(tmp_path / "a.npz"), figures["title_frames"]
    frames = list(read_frames(Clip(out, crop=truth.box)))
    assert len(frames) == len(truth.frame) == figures["frames"] > title > 0
    assert probe(out).framerate == truth.framerate
    assert np.all(truth.frame[:title] == -1)
    assert np.all(truth.ram[:title] == -1)
    played = np.arange(len(frames) - title) / truth.framerate
    assert truth.frame[title:] == pytest.approx(played * 60, abs=3)
    for frame, number, ram in list(zip(frames, truth.frame, truth.ram, strict=True))[title:]:
        screen, expected_ram = replay[number // 3]
        assert np.array_equal(ram, expected_ram)
        pair = [prepare_frame(f, FrameFormat(80, 105, True)).ravel() for f in (frame, screen)]
        assert np.corrcoef(pair)[0, 1] > 0.97
    game = make_game("montezuma", exact=True, frameskip=3, sound=True)
    game.reset(seed=0)
    loudness = []
    for action in ACTIONS:
        game.step(action)
        loudness.append(game.unwrapped.last_sound().std())
    heard = read_sound(Clip(out, start=title / truth.framerate), 16_000)
    assert max(loudness) > 0.2
    assert heard[: 30 * 800].reshape(30, 800).std(axis=1) == pytest.approx(loudness[:30], abs=0.1)


def test_a_real_log_replays_to_its_score(shared, tmp_path):
    log = shared / "actions" / "montezuma-71500.skip1.txt"
    assert record("montezuma", tmp_path / "a.mp4", actions=log, steps=800)["score"] == 400


def test_a_seed_repeats_random_play(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        record("montezuma", tmp_path / f"{name}.mp4", steps=12, look="uploaded", seed=seed)
    a, b, c = (file.read_bytes() for file in sorted(tmp_path.iterdir()))
    assert a == b != c


class Lamp(gym.Env):
    """Its picture is one buffer, which each action brightens by the action's value."""

    observation_space = gym.spaces.Box(0, 255, (9, 11), np.uint8)
    action_space = gym.spaces.Discrete(3, start=1)

    def reset(self, *, seed=None, options=None):
        self.picture = np.zeros((9, 11), np.uint8)
        return self.picture, {}

    def step(self, action):
        self.picture += action
        return self.picture, 0.5, False, False, {}


def test_any_gymnasium_game_is_recorded(tmp_path, monkeypatch):
    monkeypatch.setitem(gym.registry, "Lamp-v0", gym.envs.registration.EnvSpec("Lamp-v0", Lamp))
    figures = record("Lamp-v0", tmp_path / "a.mkv", actions=[1, 3, 2], truth=tmp_path / "a.npz")
    assert figures["score"] == 1.5
    assert [frame.max() for frame in read_frames(tmp_path / "a.mkv")] == [0, 1, 4, 6]
    truth = read_truth(tmp_path / "a.npz")
    assert (truth.frame.tolist(), truth.ram.shape) == ([0, 1, 2, 3], (4, 0))


def test_actions_past_the_games_end_warn(tmp_path):
    with pytest.warns(UserWarning, match=r"the game ended after \d+ of 999 actions"):
        figures = record("montezuma", tmp_path / "a.mp4", actions=[RIGHT] * 999, frameskip=30)
    assert figures["frames"] == figures["steps"] + 1 < 999


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"env": "nothing"}, "no such game"),
        ({"env": "CartPole-v1", "sound": True}, "only Atari"),
        ({"actions": [0, 18]}, "action 1 must be from 0 to 17"),
        ({"actions": "absent.txt"}, "absent.txt: cannot be read"),
        ({"actions": [0], "agent": "run"}, "only one"),
        ({"agent": "run", "sound": True}, "cannot be recorded with an agent"),
        ({"truth": "a.json"}, r"\.npz"),
        ({"steps": 0}, "steps"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        record(**{"env": "montezuma", "out": tmp_path / "a.mp4", **arguments})
    assert not list(tmp_path.iterdir())


@given(
    actions=st.lists(st.integers(0, 17), min_size=1, max_size=20),
    line=st.sampled_from(["{}", " {}\t", "{} # é", "{}.0", "{:e}", '"{}"', "{},", "\n# note\n{}"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_action_files_read_however_typed(tmp_path_factory, actions, line, newline, encoding):
    path = tmp_path_factory.getbasetemp() / "actions.txt"
    path.write_text("\n".join(map(line.format, actions)), encoding, newline=newline)
    assert read_actions(path, 18) == actions


@pytest.mark.parametrize("text", ["18", "-1", "1.5", "LEFT", "1 2", "1,2"])
def test_a_bad_action_names_its_line(tmp_path, text):
    (tmp_path / "a.txt").write_text(f"0\n\n{text}\n")
    with pytest.raises(InputError, match=r"a\.txt, line 3: expected one action id from 0 to 17"):
        read_actions(tmp_path / "a.txt", 18)


def test_the_frame_skip_comes_from_the_files_own_name():
    assert frameskip_of("logs/run.skip12.txt") == 12
    assert frameskip_of("logs.skip3.old/run.txt") is None
