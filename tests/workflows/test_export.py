"""Following a folder of clips, and taking the demonstrations away."""

import json
import resource
import shutil
import signal
import time
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from corridor import LEAP, RIGHT, STAY, Corridor, corridor_route, draw
from stock_atari import ASTERIX_PLAY, save_gif, stock

import playalong as pa
from playalong.datasets.video.encode import write_video

GAME = "ALE/Asterix-v5"
QUICK = {"featurizer": "scenery", "follower": "render"}


@pytest.fixture(scope="module")
def follows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "clips").mkdir()
    screens = stock("asterix", ASTERIX_PLAY)[0]
    save_gif(folder / "clips" / "2.gif", screens[::4])
    save_gif(folder / "clips" / "10.gif", screens[:121:4])
    (folder / "clips" / "broken.gif").write_bytes(b"GIF")
    return folder / "follows", pa.follow_all(folder / "clips", GAME, folder / "follows", **QUICK)


def test_a_folder_of_clips_is_followed_once_each(follows, cli):
    out, result = follows
    assert [(row["follow"], row["reproduced"]) for row in result.follows] == [
        (str(out / name), True) for name in ("2.gif", "10.gif")
    ]
    written = (out / "2.gif" / "search.json").stat().st_mtime_ns
    flags = ("--featurizer", "scenery", "--follower", "render", "--json")
    again = cli("follow", out.parent / "clips", "--env", GAME, "--out", out, *flags)
    assert again.code == 1 and again.figures == result and "broken.gif" in result.failed[0]["error"]
    assert (out / "2.gif" / "search.json").stat().st_mtime_ns == written


def test_minari_reads_it_losslessly_and_its_actions_replay(follows, cli, tmp_path, monkeypatch):
    command = ("export", follows[0], "--format", "minari", "--out", tmp_path / "asterix-v0")
    figures = cli(*command, "--json").figures
    assert figures["returns"] == [row["score"] for row in follows[1].follows]
    assert figures["returns"][0] > 0 and "--force" in cli(*command).err
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    dataset = minari.load_dataset("asterix-v0")
    env = dataset.recover_environment()
    for episode, total in zip(dataset.iterate_episodes(), figures["returns"], strict=True):
        first, steps = env.reset(seed=0)[0].copy(), []
        for action in episode.actions:
            observation, reward, *_ = env.step(action)
            steps.append((observation.copy(), reward))
        np.testing.assert_array_equal(episode.observations, [first, *(seen for seen, _ in steps)])
        assert sum(reward for _, reward in steps) == episode.rewards.sum() == total
    assert "such as pong-v0" in cli(*command[:-1], tmp_path / "asterix").err


def test_an_npz_has_each_episodes_pictures_and_ending(tmp_path):
    def numbers():
        return Corridor("rgb_array", pictures=False)

    for name, actions in (("won", [RIGHT] * 9), ("cut", [RIGHT, STAY])):
        follower = lambda _, actions=actions: pa.Demonstration(actions)  # noqa: E731
        pa.follow(corridor_route(), numbers, tmp_path / name, follower=follower)
    both = [tmp_path / "won", tmp_path / "cut"]
    pa.export(both, tmp_path / "a.npz", env=numbers, include_unreproduced=True)
    saved = np.load(tmp_path / "a.npz")
    assert saved["lengths"].tolist() == [7, 2] and len(saved["observations"]) == 9 + 2
    assert saved["actions"].tolist() == [RIGHT] * 8 + [STAY] and saved["rewards"].sum() == 10
    assert [saved[key].nonzero()[0].tolist() for key in ("terminated", "truncated")] == [[6], [8]]
    assert saved["observations"][:, 0, :, 0].argmax(1).tolist()[6:] == [48, 56, 0, 8, 8]


def test_changed_actions_and_other_folders_are_refused(follows, cli, tmp_path):
    changed = shutil.copytree(follows[0] / "2.gif", tmp_path / "changed")
    (changed / "actions.txt").write_text("0\n")
    for folder, cause in ((changed, "now score 0"), (changed / "route", "not a playalong search")):
        refused = cli("export", folder, "--out", tmp_path / "a.npz")
        assert refused.code == 2 and cause in refused.err and not (tmp_path / "a.npz").exists()


def march(task):
    return pa.Demonstration([RIGHT] * 12)


class Won(Corridor):
    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, {**info, "won": outcome[1] > 0}


gym.register("WonCorridor-v0", Won)


@pytest.fixture
def pair(tmp_path):
    """A run that reproduced its video, and one that did not."""
    pa.follow(corridor_route(), "WonCorridor-v0", tmp_path / "f" / "good", follower=march)
    idle = lambda _: pa.Demonstration([STAY] * 3)  # noqa: E731
    pa.follow(corridor_route(), "WonCorridor-v0", tmp_path / "f" / "idle", follower=idle)
    return tmp_path / "f"


def test_no_action_is_written_past_the_games_end(pair):
    assert (pair / "good" / "actions.txt").read_text().split() == [str(RIGHT)] * 7


def test_unreproduced_runs_are_left_out_unless_asked_for_and_then_marked(pair, tmp_path):
    assert pa.export(pair, tmp_path / "a.npz").left_out == [str(pair / "idle")]
    assert np.load(tmp_path / "a.npz")["lengths"].tolist() == [7]
    pa.export(pair, tmp_path / "b.npz", include_unreproduced=True)
    assert np.load(tmp_path / "b.npz")["reproduced"].tolist() == [True, False]
    with pytest.raises(pa.InputError, match="--include-unreproduced"):
        pa.export(pair / "idle", tmp_path / "c.npz")


@pytest.mark.parametrize("is_sealed", [True, False])
def test_other_actions_with_the_same_score_are_not_vouched_for(pair, tmp_path, is_sealed):
    if not is_sealed:
        saved = json.loads((pair / "good" / "search.json").read_text())
        del saved["seal"]
        (pair / "good" / "search.json").write_text(json.dumps(saved))
    assert pa.export(pair / "good", tmp_path / "a.npz").reproduced == [True]
    (pair / "good" / "actions.txt").write_text(f"{LEAP}\n{LEAP}\n")
    assert pa.export(pair, tmp_path / "b.npz", include_unreproduced=True).reproduced == [False] * 2


def test_minari_keeps_the_namespace_the_spec_and_the_marks(pair, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "data"))
    monkeypatch.setattr("playalong.demos.exports._CHUNK_BYTES", 1)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "nowhere"))
    pa.export(pair, tmp_path / "data/lab/walks/hall-v0", format="minari", include_unreproduced=True)
    assert list(minari.list_local_datasets()) == ["lab/walks/hall-v0"]
    dataset = minari.load_dataset("lab/walks/hall-v0")
    assert (
        dataset.id == "lab/walks/hall-v0" and type(dataset.recover_environment().unwrapped) is Won
    )
    marks = [
        (m["total_steps"], m["reproduced"]) for m in dataset.storage.get_episode_metadata([0, 1])
    ]
    assert marks == [(7, True), (3, False)] and dataset.total_steps == 10
    np.testing.assert_array_equal(dataset[0].observations, [draw(cell) for cell in range(8)])
    assert dataset[0].terminations.tolist() == [False] * 6 + [True]


def test_observations_whose_dtype_changes_keep_their_values(tmp_path):
    class State(Won):
        def __init__(self):
            super().__init__("rgb_array")
            self.observation_space = gym.spaces.Box(0, 1, (2,), np.float32)

        def observe(self):
            return np.array([self.cell / 7, 0.5], np.float64 if self.cell else np.float32)

    pa.follow(corridor_route(), State, tmp_path / "f", follower=march)
    pa.export(tmp_path / "f", tmp_path / "a.npz", env=State)
    expected = [[cell / 7, 0.5] for cell in range(8)]
    np.testing.assert_array_equal(np.load(tmp_path / "a.npz")["observations"], expected)


@pytest.mark.parametrize("name", ["a.npz", "full-v0"])
def test_a_full_disk_is_named_and_leaves_nothing(pair, tmp_path, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500 if name == "a.npz" else 30_000, limits[1]))
    try:
        with pytest.raises(pa.InputError, match="is the disk full"):
            pa.export(pair, tmp_path / "out" / name, format="npz" if name == "a.npz" else "minari")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "out").iterdir())


def test_ctrl_c_stops_a_minari_export_and_leaves_nothing(follows, tmp_path, start_command):
    command = ["export", follows[0], "--format", "minari", "--out", tmp_path / "out" / "a-v0"]
    child = start_command(command, log := tmp_path / "log")
    while not list(tmp_path.glob("out/.partial*/data/*.hdf5")):
        assert child.poll() is None, log.read_text()
        time.sleep(0.002)
    child.send_signal(signal.SIGINT)
    assert child.wait(60) == 130 and not list((tmp_path / "out").iterdir())


def test_a_folders_clips_are_known_by_content_and_other_options_are_refused(tmp_path):
    def film(name, cells):
        write_video(
            tmp_path / "clips" / name, [draw(c // 2) for c in range(2 * cells)], 10, quality=1
        )

    def followed(**options):
        options = {"featurizer": "pixels", "steps": 2000, **options}
        result = pa.follow_all(tmp_path / "clips", Won, tmp_path / "f", **options)
        return {Path(row["follow"]).name: row["score"] for row in result.follows}

    film("a/b-c.mkv", 8), film("a-b/c.mkv", 3)
    assert followed() == {"a-b-c.mkv": 10, "a-b-c.mkv-2": 0}
    written = (tmp_path / "f" / "a-b-c.mkv" / "search.json").stat().st_mtime_ns
    (tmp_path / "clips/a/b-c.mkv").rename(tmp_path / "clips/renamed.mkv")
    assert followed() == {"a-b-c.mkv": 10, "a-b-c.mkv-2": 0}
    assert (tmp_path / "f" / "a-b-c.mkv" / "search.json").stat().st_mtime_ns == written
    with pytest.raises(pa.InputError, match="holds a search with another seed"):
        followed(seed=1)
