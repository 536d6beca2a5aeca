"""Games of physics: continuous actions, a state vector, and a start drawn at random."""

from types import SimpleNamespace
from unittest import mock

import gymnasium as gym
import numpy as np
import pandas
import pytest
import tyro
from gymnasium.envs.classic_control import Continuous_MountainCarEnv
from hypothesis import given
from hypothesis import strategies as st

import playalong as pa
from playalong.agents.run import Run
from playalong.cli import imitate
from playalong.core.frames import FrameFormat
from playalong.datasets.video.decode import read_frames
from playalong.games.action_files import read_vectors, write_actions
from playalong.games.action_spaces import action_grid
from playalong.rewards.trials import run_trial
from playalong.routes.pace import find_pace
from playalong.workflows.route import route as route_command

pytestmark = pytest.mark.expensive

CAR, FILMED_SEED = "MountainCarContinuous-v0", 777
BRIEF = {"default_steps": 400, "rounds": 4, "frames_a_round": 500, "area": 80 * 80}


def rocking(seed):
    env, actions, done = gym.make(CAR), [], False
    state = env.reset(seed=seed)[0]
    while not done:
        actions.append(np.float32([0.9 if state[1] >= 0 else -0.9]))
        state, _, done, _, _ = env.step(actions[-1])
    return actions


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder = tmp_path_factory.mktemp("car")
    write_actions(folder / "actions.txt", rocking(FILMED_SEED))
    filmed = pa.record(CAR, folder / "car.mp4", actions=folder / "actions.txt", seed=FILMED_SEED)
    assert filmed.score > 85
    return folder / "car.mp4"


@pytest.fixture(scope="module")
def route(video):
    return pa.Route.from_video(video, env=CAR, tuning=BRIEF)


@pytest.fixture(scope="module")
def by_moments(video):
    return pa.Route.from_video(video, "moments", env=CAR, steps_per_frame=1)


def test_the_moments_tell_one_place_at_two_speeds_apart(by_moments):
    route, game = by_moments, pa.Game(pa.make_game(CAR))
    game.reset(0)

    def seen(place, speed):
        frames = []
        for steps_ago in reversed(range(route.featurizer.frame_stack)):
            game.env.unwrapped.state = np.array([place - steps_ago * speed, speed])
            frames.append(game.env.render())
        return route.featurizer.featurize(frames)[-1]

    assert (route.featurizer.method, route.hold) == ("moments", 2)
    here = seen(-0.5, 0.03)
    assert np.linalg.norm(here - seen(-0.5, -0.03)) > 10 * np.linalg.norm(here - seen(-0.49, 0.03))


def test_an_expert_from_another_start_loses_far_less_than_idling(by_moments):
    game, reward = pa.Game(pa.make_game(CAR)), pa.PathReward(by_moments)
    expert = run_trial(reward, game.replay(actions := rocking(3), 3)).pay
    idle = run_trial(reward, game.replay([np.zeros(1)] * len(actions), 3)).pay
    assert sum(idle) < 1.5 * sum(expert) < 0 and expert[-2] > expert[0] / 4


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_an_agent_trains_on_the_state_and_plays_a_game_that_is_never_drawn(
    algorithm, by_moments, tmp_path, monkeypatch
):
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 3)
    monkeypatch.setattr("playalong.workflows.imitate._quick_audit", lambda *_: (PASSED, None))
    run = pa.imitate(by_moments, CAR, tmp_path / "run", steps=128, envs=2, algorithm=algorithm)
    assert (run.reward, run.observes, run.hold) == ("path", "state", 2)
    agent, env, actions = pa.load_agent(tmp_path / "run"), gym.make(CAR), []
    state = env.reset(seed=0)[0]
    for _ in range(4):
        actions.append(agent.act(state))
        state = env.step(actions[-1])[0]
    assert all(map(env.action_space.contains, actions))
    assert actions[0] == actions[1] != actions[2] == actions[3]
    with pytest.raises(pa.InputError, match="state vector of 2 numbers"):
        agent.act(np.zeros(3))


PASSED = {"passed": True, "verdict": "", "runs": [], "ambiguous": [], "skippable": []}


@pytest.mark.parametrize(("algorithm", "steps"), [("ppo", 32), ("a2c", 5), ("dqn", 2), ("sac", 1)])
def test_the_command_gives_each_algorithm_its_own_steps_per_update(algorithm, steps):
    flags = ["a.mp4", "--env", CAR, "--out", "run", "--algorithm", algorithm]
    assert tyro.cli(imitate.Options, args=flags).settings.chosen.steps_per_update == steps


def test_follow_finds_a_start_and_actions_that_reach_the_flag(route, tmp_path):
    found = pa.follow(route, CAR, tmp_path / "follow")
    errors = np.loadtxt(tmp_path / "follow" / "errors.txt")
    assert len(errors) == len(found.actions) and 0 < found.mean_error < 0.3
    assert len(np.unique(found.actions)) > 10  # and so they are from no grid
    np.testing.assert_array_equal(pa.load_demonstration(tmp_path / "follow").actions, found.actions)
    assert (found.reproduced, found.judged) == (True, "by motion")
    actions = np.loadtxt(tmp_path / "follow" / "actions.txt", np.float32, ndmin=2)
    np.testing.assert_array_equal(actions, found.actions)
    env = gym.make(CAR)
    env.reset(seed=found.seed)
    assert [env.step(action)[2] for action in actions] == [False] * (len(actions) - 1) + [True]
    pa.export(tmp_path / "follow", tmp_path / "car.npz")
    with np.load(tmp_path / "car.npz") as saved:
        assert saved["observations"].shape == (len(actions) + 1, 2) and saved["terminated"][-1]
        np.testing.assert_array_equal(saved["actions"], actions)
        observations = saved["observations"]
    pa.export(tmp_path / "follow", tmp_path / "lerobot", format="lerobot")
    table = pandas.read_parquet(tmp_path / "lerobot" / "data")
    np.testing.assert_array_equal(table["action"], actions[:, 0])
    np.testing.assert_array_equal(np.stack(table["observation.state"]), observations[:-1])


@pytest.mark.parametrize(
    ("asked", "minutes"), [({}, 20), ({"minutes": 2}, 2), ({"featurizer": "moments"}, 1.5)]
)
def test_by_default_a_route_has_time_for_the_reader_to_finish(asked, minutes, video, tmp_path):
    with (
        mock.patch("playalong.workflows.route.make_route", side_effect=KeyboardInterrupt) as make,
        pytest.raises(KeyboardInterrupt),
    ):
        route_command(video, CAR, tmp_path / "route", workers=1, **asked)
    assert minutes / 2 <= make.call_args.args[1].minutes <= minutes


def test_another_games_video_and_the_wrong_algorithm_are_refused(video, cli, tmp_path):
    with pytest.raises(pa.InputError, match=r"car\.mp4: does not show"):
        pa.Route.from_video(video, env="Pendulum-v1")
    for env, algorithm in ((CAR, "dqn"), ("zelda", "sac")):
        result = cli(
            "imitate", video, "--env", env, "--algorithm", algorithm, "--out", tmp_path / "r"
        )
        assert result.code == 2 and f"not {algorithm}" in result.err


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(1, 4)), min_size=1, max_size=6))
def test_the_searched_actions_are_distinct_and_reach_every_bound(sides):
    low, high = np.float32([[start, start + length] for start, length in sides]).T
    grid = action_grid(gym.spaces.Box(low, high))
    assert len(np.unique(grid, axis=0)) == len(grid) <= 27
    assert np.array_equal(grid.min(axis=0), low) and np.array_equal(grid.max(axis=0), high)


@pytest.mark.parametrize(
    "text",
    [
        "0.5 -1\n0 1\n",
        "main,side\r\n.5,-1.0\r\n\r\n0,+1 # last\r\n",
        "\ufeff[ 0.5 -1. ]\n[0. 1.]",
        '"5.0e-01";"\N{MINUS SIGN}1"\n0\t1\n',
    ],
)
def test_continuous_actions_are_read_as_people_save_them(text, tmp_path):
    (path := tmp_path / "actions.txt").write_bytes(text.encode())
    assert np.array(read_vectors(path, -np.ones(2), np.ones(2))).tolist() == [[0.5, -1], [0, 1]]


@pytest.mark.parametrize("line", ["0.5", "0,5;1", "2 0", "nan nan", "left 1", "(0.5) 1", "#N/A,1"])
def test_a_bad_continuous_action_is_named_by_its_line(line, tmp_path):
    (path := tmp_path / "actions.txt").write_text(f"0 0\n{line}\n")
    cause = "#N/A is a spreadsheet's error" if "#" in line else "expected 2 number"
    with pytest.raises(pa.InputError, match=rf"actions\.txt, line 2: {cause}"):
        read_vectors(path, -np.ones(2), np.ones(2))


@pytest.mark.parametrize(("every", "repeats"), [(1, 2), (3, 1), (2, 3)])
def test_a_repeated_or_thinned_video_is_read_at_the_games_speed(video, route, every, repeats):
    frames = np.array(list(read_frames(video)))[::every].repeat(repeats, axis=0)
    reader = route.featurizer if 2 % every == 0 else None  # one that spans two steps will do
    paced = pa.Route.from_video(frames, reader, env=CAR, tuning=BRIEF)
    assert paced.source.pace.steps_per_frame == pytest.approx(every / repeats)
    assert paced.reader.gap % every == 0 and abs(len(paced.frames) - len(route.frames)) <= 3
    assert paced.source_frame(60) == 60 * repeats // every
    with pa.Game(pa.make_game(CAR)) as game:
        time_steps = list(game.replay(rocking(FILMED_SEED), FILMED_SEED))[:-4]
    whole, ours = (sum(run_trial(pa.StatesReward(each), time_steps).pay) for each in (route, paced))
    assert ours == pytest.approx(whole, rel=0.15)


def test_steps_per_frame_overrides_the_pace_of_a_control_task_alone(video, route, cli, tmp_path):
    assert route.source.pace.steps_per_frame == 1
    given = pa.Route.from_video(video, route.featurizer, env=CAR, steps_per_frame=2)
    assert len(given.frames) == 2 * len(route.frames) - 1
    with pytest.raises(pa.InputError, match="shows speed only over 3 steps"):
        pa.Route.from_video(video, route.featurizer, env=CAR, steps_per_frame=3)
    flags = ("--env", "zelda", "--steps-per-frame", 2, "--out", tmp_path / "r")
    assert "is for control tasks" in cli("route", video, *flags).err


def test_the_audit_of_a_control_task_notices_a_late_start_and_a_freeze(by_moments):
    route = by_moments

    def audited(frames):
        made = pa.Route.from_video(np.array(frames), route.featurizer, steps_per_frame=1)
        return pa.audit(made, env=CAR, episodes=1)

    whole = audited(route.frames)
    assert whole.passed and "the video reversed" not in [run["name"] for run in whole.runs]
    assert "starts mid-play" in audited(route.frames[60:]).verdict
    assert "freezes at frame" in audited([*route.frames[:48], *[route.frames[47]] * 50]).verdict


def test_a_run_that_matches_nothing_reaches_no_checkpoint(route, tmp_path):
    def pushes(task):
        return pa.Demonstration([1] * 300)

    found = pa.follow(route, CAR, tmp_path / "f", follower=pushes)
    assert not found.reproduced and found.stopped != "finished"
    assert found.checkpoint < found.checkpoints / 2 and found.matched < 0.5


def test_an_embedding_of_the_background_fails_the_audit_of_a_control_task(route):
    made = pa.Route.from_video(route.frames, "scenery")
    assert "embeds the floor and the background" in pa.audit(made, env=CAR, episodes=1).verdict


def true_states():
    return np.array(
        [
            m.observation
            for m in pa.Game(gym.make(CAR)).replay(rocking(FILMED_SEED), FILMED_SEED, None)
        ]
    )


def test_the_video_is_read_as_its_positions_and_speeds(route):
    truth, (read,) = true_states(), route.state_videos()
    assert route.featurizer.method == "state" and route.reader.shown.all()
    assert (np.abs(read - truth).mean(axis=0) < 0.2 * truth.std(axis=0)).all()


def test_frames_of_something_else_are_distrusted(route):
    frames = np.array(route.frames)
    frames[40:50] = np.random.default_rng(0).integers(256, size=frames[0].shape)
    is_distrusted = np.isnan(route.reader.read(frames)[:, 0])
    assert np.flatnonzero(is_distrusted).tolist() == list(range(40, 50))


def test_an_agent_learns_the_task_from_states_and_no_frame_is_rendered(
    route, tmp_path, monkeypatch
):
    from playalong.agents.video_starts import VideoStarts

    step, renders = VideoStarts.step_wait, []

    def watched(self):
        with monkeypatch.context() as patch:
            patch.setattr(Continuous_MountainCarEnv, "render", lambda _: renders.append(1))
            return step(self)

    monkeypatch.setattr(VideoStarts, "step_wait", watched)
    run = pa.imitate(route, CAR, tmp_path / "run", steps=120_000)
    assert (run.recipe, run.reward, run.observes, renders) == ("state", "states", "state", [])
    assert run.used["snapshot_starts"] and run.mean_score > 80  # idling scores 0
    agent, env = pa.load_agent(tmp_path / "run"), gym.make(CAR)
    state, is_won = env.reset(seed=5)[0], False
    for _ in range(300):
        state, _, is_won, _, _ = env.step(agent.act(state))
        if is_won:
            break
    assert is_won
    assert len(list(read_frames(tmp_path / "run" / "route" / "states.mp4"))) == len(route.frames)
    assert 'id="states"' in (tmp_path / "run" / "report.html").read_text()
    pa.distil(tmp_path / "run", tmp_path / "pixels", steps=128)
    env = gym.make(CAR, render_mode="rgb_array")
    env.reset(seed=5)
    assert env.action_space.contains(pa.load_agent(tmp_path / "pixels").act(env.render()))


def test_each_wrapper_gives_the_same_rewards_on_an_env_that_cannot_render(route):
    from stable_baselines3.common.vec_env import DummyVecEnv

    actions = rocking(3)
    one = pa.ImitationWrapper(gym.make(CAR), route)
    many = pa.VectorImitationWrapper(gym.vector.SyncVectorEnv([lambda: gym.make(CAR)]), route)
    sb3 = pa.VecImitationWrapper(DummyVecEnv([lambda: gym.make(CAR)]), route)
    one.reset(seed=3), many.reset(seed=3), sb3.seed(3), sb3.reset()
    paid = np.array(
        [(one.step(a)[1], many.step(a[None])[1][0], sb3.step(a[None])[1][0]) for a in actions]
    )
    np.testing.assert_allclose(paid, paid[:, [0, 0, 0]], rtol=1e-5)
    one.reset(seed=3)
    assert paid[:-1, 0].sum() > 2 * sum(one.step(0 * action)[1] for action in actions[1:])
    with pytest.raises(pa.InputError, match="NormalizeObservation changes them"):
        pa.ImitationWrapper(gym.wrappers.NormalizeObservation(gym.make(CAR)), route)


class OwnCar(gym.Env):
    """MountainCarContinuous as a user's env, with a `Dict` observation and no settable state."""

    metadata = Continuous_MountainCarEnv.metadata
    render_mode = "rgb_array"

    def __init__(self):
        self.car = Continuous_MountainCarEnv("rgb_array")
        self.action_space, part = self.car.action_space, gym.spaces.Box(-2, 2, (1,))
        self.observation_space = gym.spaces.Dict(position=part, speed=part)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.parts(self.car.reset(seed=seed)[0]), {}

    def step(self, action):
        state, reward, is_won, _, _ = self.car.step(action)
        self.steps += 1
        return self.parts(state), reward, is_won, self.steps >= 300, {"is_success": is_won}

    def parts(self, state):
        return {"position": state[:1], "speed": state[1:]}

    def render(self):
        return self.car.render()


def test_where_the_state_cannot_be_set_the_agents_own_play_improves_the_reading(
    video, tmp_path, monkeypatch
):
    errors, create = [], Run.create.__func__

    def noted(cls, path, reward, *arguments, **keywords):
        errors.append(np.nanmax(np.abs(reward.route.states - true_states())[:, 0]))
        return create(cls, path, reward, *arguments, **keywords)

    monkeypatch.setattr(Run, "create", classmethod(noted))
    changes = {f"featurizer.{name}": value for name, value in BRIEF.items()}
    run = pa.imitate(video, OwnCar, tmp_path / "run", steps=160_000, steps_per_frame=1, set=changes)
    assert len(errors) == 3 and errors[-1] < errors[0]
    assert not run.used["snapshot_starts"] and run.steps >= 160_000


@pytest.mark.parametrize(("framerate", "misfit", "expected"), [(30, 9, 1), (30, 1, 3), (10, 9, 3)])
def test_a_file_at_the_envs_own_rate_is_believed_where_no_pace_fits(
    framerate, misfit, expected, monkeypatch
):
    monkeypatch.setattr("playalong.routes.pace._likeliest", lambda *_: (3.0, misfit))
    readings = SimpleNamespace(errors=np.ones(2))
    reader = SimpleNamespace(frame_format=FrameFormat(8, 8), read_positions=lambda _: readings)
    frames = np.random.default_rng(0).integers(256, size=(30, 8, 8, 3), dtype=np.uint8)
    pace = find_pace(frames, pa.Game(pa.make_game("Pendulum-v1")), framerate, reader)
    assert (pace.steps_per_frame, pace.is_measured) == (expected, misfit == 1)
