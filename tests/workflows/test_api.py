"""The Python API, on a researcher's own game, featurizer and reward."""

import resource
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
import torch
from corridor import CELLS, RIGHT, STAY, Corridor, corridor_route, draw
from hall import Hall, hall_route
from safetensors.numpy import load_file

import playalong as pa
from playalong.agents.learning import LeaderCallback
from playalong.core.locks import sole_use_of
from playalong.datasets.video.encode import write_video

TINY = {"steps": 64, "envs": 2}


def columns(frames):
    return frames.mean(axis=(1, 3))


class FromOne(gym.Wrapper):
    """Actions from 1, nested observations, and snapshots."""

    def __init__(self):
        super().__init__(Corridor())
        self.action_space = gym.spaces.Discrete(3, start=1)
        inner = gym.spaces.Dict(camera=self.env.observation_space)
        self.observation_space = gym.spaces.Dict(sensors=inner)

    def reset(self, **arguments):
        frame, info = self.env.reset(**arguments)
        return {"sensors": {"camera": frame}}, info

    def step(self, action):
        assert action in self.action_space
        frame, *rest = self.env.step(action - 1)
        return {"sensors": {"camera": frame}}, *rest

    def clone_state(self):
        return self.env.cell

    def restore_state(self, state):
        self.env.cell = state


def film(path, cells=range(CELLS)):
    write_video(path, [draw(cell) for cell in cells for _ in range(2)], 10, quality=1)
    return path


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("video") / "walk.mkv")


def test_own_game_and_function_from_video_to_an_agent_on_the_bare_game(video, tmp_path):
    own = {"env": FromOne(), "featurizer": columns}
    result = pa.imitate(video, out=tmp_path / "run", steps=1000, envs=4, **own)
    assert result.used == {"search": True, "cloning": True, "snapshot_starts": True}
    assert pa.rollout(tmp_path / "run", episodes=3, **own).scores == [10] * 3
    for missing, cause in (("env", "--env"), ("featurizer", "featurizer=")):
        with pytest.raises(pa.InputError, match=cause):
            pa.rollout(tmp_path / "run", **{**own, missing: None})
    agent, env = pa.load_agent(tmp_path / "run", featurizer=columns, greedy=True), FromOne()
    for _ in range(2):
        (observation, info), rewards = env.reset(), []
        agent.reset()
        for _ in range(7):
            observation, reward, *_, info = env.step(agent.act(observation, info))
            rewards.append(reward)
        assert rewards == [0] * 6 + [10]

    def odds(sharpen):
        agent = pa.load_agent(tmp_path / "run", featurizer=columns, sharpen=sharpen)
        agent.begin(0, pa.Game(env).reset(0))
        return np.diff(np.log(agent.advise([0])[1][0]))

    assert odds(True) == pytest.approx(3 * odds(False), abs=1e-3) and odds(False).any()


def test_follow_gives_the_games_own_actions_and_record_replays_them(video, tmp_path):
    demo = pa.follow(video, FromOne, tmp_path / "f", featurizer=columns, steps=2000)
    written = list(map(int, (tmp_path / "f" / "actions.txt").read_text().split()))
    assert written == demo.actions and len(demo.video_frames) == len(written)
    assert demo.score == 10 and demo.matched > 0.9
    assert (
        pa.record(FromOne, tmp_path / "a.mkv", actions=tmp_path / "f" / "actions.txt").score == 10
    )


def test_reproduced_needs_the_videos_score_line(tmp_path):
    assert pa.follow(hall_route(), Hall, tmp_path / "a", steps=20_000).reproduced
    unseen = pa.follow(hall_route(lever_shows=False), Hall, tmp_path / "b", steps=20_000)
    assert unseen.stopped == "unconfirmed" and not unseen.reproduced


def march(task):
    return pa.Demonstration([RIGHT] * 7, task.seed)


def test_a_users_follower_serves_follow_and_imitate(video, cli, tmp_path):
    flags = ("--env", "corridor:Corridor", "--featurizer", f"{__name__}:columns", "--json")
    flags += ("--follower", f"{__name__}:march")
    figures = cli("follow", video, *flags, "--out", tmp_path / "f").figures
    assert (figures["score"], figures["checkpoint"], figures["reproduced"]) == (10, 7, True)
    trained = cli("imitate", video, *flags, "--steps", 8, "--envs", 2, "--out", tmp_path / "run")
    assert trained.figures["used"] == {"search": True, "cloning": True, "snapshot_starts": True}


@pytest.mark.parametrize(
    ("flag", "used"),
    [
        ("--no-cloning", (True, False, True)),
        ("--true-start-only", (True, True, False)),
        ("--reward-only", (False, False, False)),
    ],
)
def test_the_helps_can_be_turned_off(video, cli, tmp_path, monkeypatch, flag, used):
    if not used[1]:
        monkeypatch.delattr("playalong.agents.cloning.Cloning._clone")
    if not used[0]:
        monkeypatch.setattr(FromOne, "restore_state", lambda *_: pytest.fail("restored"))
    flags = ("--env", f"{__name__}:FromOne", "--featurizer", "pixels", "--steps", 256, "--envs", 2)
    figures = cli("imitate", video, *flags, flag, "--out", tmp_path / "run", "--json").figures
    assert tuple(figures["used"].values()) == used
    assert (figures["route"]["demonstration"] is not None) == used[0]


class Learning(pa.Reward):
    def __init__(self, route):
        super().__init__(route)
        self.network = torch.nn.Linear(1, 1, bias=False)
        self.network.weight.data.zero_()

    def pay(self, episodes):
        return [self.network.weight.item()] * len(episodes)

    def learn(self):
        self.network.weight.data += 1


def test_a_reward_that_learns_is_saved_with_the_run_and_must_be_handed_back(tmp_path):
    pa.imitate(corridor_route(), Corridor, tmp_path / "run", steps=200, envs=2, reward=Learning)
    assert load_file(tmp_path / "run" / "reward.safetensors")["weight"].item() == 3
    assert pa.load_agent(tmp_path / "run", reward=Learning).episodes.reward.pay([0]) == [3]
    with pytest.raises(pa.InputError, match="your own reward, Learning"):
        pa.load_agent(tmp_path / "run")
    idle = pa.audit(tmp_path / "run", env=Corridor, reward=Learning, episodes=1).runs[0]
    assert (idle["imitation_return"], idle["first_room_share"]) == (3000, 1)


@pytest.mark.parametrize(
    ("wrong", "accepted"),
    [
        ({"video": 3}, "a video's path"),
        ({"env": 3}, "a game's name, a Gymnasium env, or a function"),
        ({"env": lambda: 3}, "one Gymnasium env"),
        ({"env": gym.vector.SyncVectorEnv([Corridor])}, "a game's name"),
        ({"out": None}, "a path"),
        ({"featurizer": 3}, "a function from frames to vectors"),
        ({"featurizer": "nope"}, "nor one of control"),
        ({"featurizer": lambda frames: frames.sum()}, "as many vectors"),
        ({"reward": "nope"}, "choose from checkpoints"),
        ({"reward": lambda observation: 1.0}, "a Reward"),
        ({"reward": "nowhere:Mine"}, "cannot import"),
        ({"follower": 3}, "a follower's name"),
        ({"rule": "strict"}, "'default' or 'paper'"),
        ({"steps": "100"}, "a number"),
        ({"envs": 2.5}, "envs cannot be 2.5"),
    ],
)
def test_a_wrong_kind_of_argument_is_told_what_is_accepted(video, tmp_path, wrong, accepted):
    arguments = {"video": video, "env": Corridor, "out": tmp_path / "run", "featurizer": columns}
    with pytest.raises(pa.InputError, match=accepted):
        pa.imitate(**{**arguments, **TINY, **wrong})
    assert not list(tmp_path.iterdir())


class Costly(gym.Wrapper):
    """Each step costs 1 for 40 steps, and no action does anything."""

    def __init__(self):
        super().__init__(gym.wrappers.TimeLimit(Corridor(), 40))

    def step(self, action):
        frame, _, *rest = self.env.step(STAY)
        return frame, -1, *rest


def test_a_game_is_cut_short_only_if_its_score_cannot_fall(cli, tmp_path, monkeypatch):
    late = {"minutes": 1e-4, "envs": 2, "ignore_audit": True}
    assert set(pa.imitate(corridor_route(), Costly, tmp_path / "run", **late).scores) == {-40}
    judged = pa.rollout(tmp_path / "run", 3, env=Costly, patience=5)
    assert (judged.scores, judged.cut) == ([-40] * 3, 0)
    monkeypatch.setattr("playalong.agents.evaluation.PATIENCE", 5)
    assert pa.record(Costly, tmp_path / "a.mkv", agent=tmp_path / "run").score == -40
    rising = Costly()
    rising.score_only_rises = True
    assert pa.rollout(tmp_path / "run", 3, env=rising, patience=5).cut == 3
    assert "0 cut short" in cli("rollout", tmp_path / "run", "--env", f"{__name__}:Costly").out


@pytest.fixture
def interrupt(monkeypatch):
    """Runs a workflow as far as its first save, and stops it as Ctrl-C would."""

    def stop(self):
        self._interrupt.set()
        return False

    def run(workflow, *arguments, **options):
        def interrupted(task):
            assert len(task.route)  # it is planned, and saved, when a follower first asks
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(LeaderCallback, "_on_step", stop)
            patch.setattr("playalong.workflows.follow.proposed", lambda _, t: interrupted(t))
            workflow(*arguments, **options)

    return run


@pytest.mark.parametrize("workflow", [pa.imitate, pa.follow])
def test_a_resume_knows_its_inputs_by_content(tmp_path, interrupt, workflow):
    first, other = film(tmp_path / "a" / "run.mkv"), film(tmp_path / "b" / "run.mkv", range(5))
    out, options = tmp_path / "out", {"steps": 64, "featurizer": columns}
    interrupt(workflow, first, FromOne, out, **options)
    with pytest.raises(pa.InputError, match="another video"):
        workflow(other, FromOne, out, **options)
    with pytest.raises(pa.InputError, match="another featurizer"):
        workflow(first, FromOne, out, steps=64, featurizer=lambda frames: columns(frames))
    options["reward"] = type("checkpoints", (pa.CheckpointReward,), {"pay": lambda *_: [0]})
    with pytest.raises(pa.InputError, match="another reward"):
        workflow(first, FromOne, out, **options)
    del options["reward"]
    with pytest.raises(pa.InputError, match="another env"):
        workflow(first, lambda: gym.wrappers.TimeLimit(FromOne(), 9), out, **options)
    workflow(first.rename(tmp_path / "renamed.mkv"), FromOne, out, **options)


@pytest.mark.skipif(not hasattr(psutil.Process, "memory_maps"), reason="needs a list of mappings")
@pytest.mark.parametrize("workflow", [pa.imitate, pa.follow])
def test_resuming_replaces_no_mapped_file_as_windows_forbids(
    video, tmp_path, interrupt, monkeypatch, workflow
):
    def guarded(move):
        def as_on_windows(source, target):
            mapped = [Path(each.path) for each in psutil.Process().memory_maps()]
            assert not any(file.is_relative_to(at) for file in mapped for at in (source, target))
            return move(source, target)

        return as_on_windows

    given = (video, FromOne, tmp_path / "out")
    interrupt(workflow, *given, steps=64, featurizer="pixels")
    for name in ("rename", "replace"):
        monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))
    workflow(*given, steps=64, featurizer="pixels")
    workflow(tmp_path / "out" / "route", *given[1:], steps=64, force=True)


@pytest.mark.parametrize("command", ["imitate", "follow", "route"])
def test_a_full_disk_is_named_and_leaves_nothing(demo_route, cli, tmp_path, command):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    small = replace(pa.Route.load(demo_route), frames=None)
    small.save(tmp_path / "route")
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        with pytest.raises(pa.InputError, match=r"out.*is the disk full"):
            from playalong.workflows.route import route

            workflow = {"imitate": pa.imitate, "follow": pa.follow, "route": route}[command]
            workflow(tmp_path / "route", "montezuma", tmp_path / "out", steps=8)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["route"]


def test_every_command_that_writes_takes_the_same_lock(video, cli, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    corridor_route().save(route := tmp_path / "route")
    game, out = ("--env", f"{__name__}:FromOne"), tmp_path / "out.mp4"
    commands = [
        *((name, video, *game, "--out", out) for name in ("imitate", "follow", "route", "sweep")),
        ("record", "zelda", "--out", out),
        ("demo", "--out", out),
        ("audit", route, "--report", out),
        ("rollout", route, "--video", out),
        ("train", "pixels", video, "--out", out),
        ("dataset", video, "--out", out),
    ]
    with sole_use_of(out), ThreadPoolExecutor(1) as other:
        for command in commands:
            assert "another playalong command" in other.submit(cli, *command).result().err


def test_a_rule_flag_on_a_saved_route_keeps_its_other_fields(cli, tmp_path):
    corridor_route(threshold=0.7, bonus=3).save(tmp_path / "a")
    flags = ("--env", "corridor:Corridor-v0", "--look-ahead", 5, "--out", tmp_path / "b", "--json")
    rule = cli("route", tmp_path / "a", *flags).figures["rule"]
    assert [rule[name] for name in ("look_ahead", "threshold", "bonus", "landmarks")] == [
        5,
        0.7,
        3,
        False,
    ]


def test_a_slow_games_own_play_stops_with_the_minutes(monkeypatch):
    from toy_footage import PatrolGame, walk

    now, step = [0.0], PatrolGame.step
    monkeypatch.setattr(
        "playalong.core.budget.time", type("Clock", (), {"monotonic": lambda: now[0]})
    )
    monkeypatch.setattr(PatrolGame, "step", lambda *a: now.append(now.pop() + 0.01) or step(*a))
    brief = replace(pa.ControlFeaturizer.tuning, default_steps=60)
    monkeypatch.setattr(pa.ControlFeaturizer, "tuning", brief)
    try:
        pa.Route.from_video(walk(0), env=PatrolGame(), minutes=1, progress=False)
    finally:
        assert 30 < now[0] < 60


def test_a_report_gives_the_win_rate_and_captions_only_what_it_shows(tmp_path, browser):
    class Winnable(Corridor):
        def step(self, action):
            *outcome, info = super().step(action)
            return *outcome, {**info, "won": outcome[1] > 0}

    result = pa.imitate(replace(corridor_route(), frames=None), Winnable, tmp_path / "run", **TINY)
    page = browser.new_page()
    page.goto(Path(result.report).as_uri())
    text = page.inner_text("body")
    assert f"Win rate: {result.win_rate:.0%}" in text and "0 of 10 episodes were cut" in text
    assert page.inner_text("#verdict").startswith(("Passed the audit", "Failed the audit"))
    assert not any(
        words in text for words in ("Each picture", "The video is", "green ring", "Magenta")
    )
