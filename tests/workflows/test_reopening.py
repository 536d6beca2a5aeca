"""A saved run or route takes its own reward and game, and leaves the caller's process alone."""

import random
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from corridor import RIGHT, Corridor, corridor_route, draw
from hall import Hall
from safetensors.numpy import load_file
from stable_baselines3.common.env_util import make_vec_env

import playalong as pa
from playalong.agents.models import take_tensors, untrained_model
from playalong.agents.run import Run
from playalong.agents.training import Training
from playalong.datasets.video.encode import write_video
from playalong.games.maker import GameMaker

TINY = {"steps": 64, "envs": 2}


def hurry(cost):
    class Hurry(pa.Reward):
        def pay(self, episodes):
            return [1.0 if progress.earned else -cost for progress in episodes]

    return Hurry


@pytest.fixture(scope="module")
def zelda_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zelda")
    pa.record("zelda", folder / "a.mp4", solver=True)
    options = {"featurizer": "scenery", "reward_only": True, "ignore_audit": True}
    pa.imitate(folder / "a.mp4", "zelda", folder / "run", **TINY, **options)
    return folder / "run"


def test_a_run_refuses_a_reward_other_than_its_own(zelda_run, tmp_path):
    for other in ("orca", hurry(0.1)):
        with pytest.raises(pa.InputError, match="was trained on the reward checkpoints"):
            pa.load_agent(zelda_run, reward=other)
    pa.imitate(corridor_route(), Corridor, run := tmp_path / "run", reward=hurry(0.1), **TINY)
    assert pa.load_agent(run, reward=hurry(0.1)).episodes.reward.route
    with pytest.raises(pa.InputError, match="pays differently"):
        pa.load_agent(run, reward=hurry(0.5))
    assert pa.audit(run, env=Corridor, reward="checkpoints", episodes=1).passed


def test_a_run_refuses_its_reward_with_other_settings(tmp_path):
    sharp = partial(pa.OrcaReward, sharpness=2)
    pa.imitate(corridor_route(), Corridor, tmp_path, reward=sharp, ignore_audit=True, **TINY)
    assert Run.load(tmp_path, reward=sharp).reward.settings.sharpness == 2
    with pytest.raises(pa.InputError, match="other settings"):
        Run.load(tmp_path, reward="orca")


@pytest.mark.parametrize("other", ["ALE/Pong-v5", Hall])
def test_a_run_and_its_route_refuse_an_unrelated_game(zelda_run, tmp_path, other):
    for use in (
        partial(pa.rollout, zelda_run, 1, env=other),
        partial(pa.load_agent, zelda_run, env=other),
        partial(pa.record, other, tmp_path / "a.mp4", agent=zelda_run),
        partial(pa.distil, zelda_run, tmp_path / "plain", env=other, steps=1),
        partial(pa.audit, zelda_run / "route", env=other),
        partial(pa.imitate, zelda_run / "route", other, tmp_path / "run", **TINY),
        partial(pa.follow, zelda_run / "route", other, tmp_path / "f", steps=1),
    ):
        with pytest.raises(pa.InputError, match=r"made for ZeldaGame.*another game"):
            use()
    assert not list(tmp_path.iterdir())


def test_the_wrappers_refuse_an_unrelated_game(zelda_run):
    pong = partial(pa.make_game, "ALE/Pong-v5")
    for wrapper, env in (
        (pa.ImitationWrapper, pong()),
        (pa.GoalWrapper, pong()),
        (pa.VectorImitationWrapper, gym.vector.SyncVectorEnv([pong])),
        (pa.VecImitationWrapper, make_vec_env(pong)),
    ):
        with pytest.raises(pa.InputError, match="pong is another game"):
            wrapper(env, zelda_run / "route")


def test_other_levels_and_the_users_own_adapter_are_accepted(zelda_run, monkeypatch):
    class Adapter(gym.Env):
        def __init__(self):
            game = pa.make_game("zelda")
            self.reset, self.step = game.reset, game.step
            self.action_space, self.observation_space = game.action_space, game.observation_space

    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 5)
    for env in ("zelda-3", Adapter):
        assert len(pa.rollout(zelda_run, 1, env=env).scores) == 1
    assert "the search's run" not in str(pa.audit(zelda_run / "route", env="zelda-1", episodes=1))


def test_the_callers_random_numbers_go_on_as_if_nothing_had_run(tmp_path):
    def draws_after(work):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        work()
        return random.random(), np.random.rand(), torch.rand(1).item()

    run = tmp_path / "run"
    for work in (
        partial(pa.imitate, corridor_route(), Corridor, run, **TINY),
        partial(pa.rollout, run, 1, env=Corridor),
        partial(pa.record, Corridor, tmp_path / "a.mkv", agent=run),
        partial(pa.load_agent, run),
    ):
        assert draws_after(work) == draws_after(lambda: None)


def test_the_device_reaches_the_featurizers_fitting(tmp_path, monkeypatch):
    asked, fit = [], pa.PixelFeaturizer.fit
    monkeypatch.setattr(
        pa.PixelFeaturizer, "fit", lambda *a, **k: asked.append(k["device"]) or fit(*a, **k)
    )
    write_video(video := tmp_path / "a.mkv", [draw(c // 2) for c in range(16)], 10, quality=1)
    for name, source in (("a", video), ("b", [video, video]), ("c", corridor_route())):
        pa.imitate(source, Corridor, tmp_path / name, featurizer="pixels", device="cpu", **TINY)
    assert asked == ["cpu"] * 3


def test_sac_keeps_its_entropy_coefficient(tmp_path, monkeypatch):
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 20)

    class Pushed(Corridor):
        action_space = gym.spaces.Box(-1, 1, (1,))

        def step(self, action):
            return super().step(int(action[0] > 0))

    pa.imitate(corridor_route(), Pushed, tmp_path, steps=140, envs=2, algorithm="sac", epochs=1)
    saved, run = load_file(tmp_path / "agent.safetensors"), Run.load(tmp_path)
    spaces = run.agent([0, 1, 2]).policy.observation_space, Pushed.action_space
    model = untrained_model(*spaces, run.record.settings, run.record.tuning)
    take_tensors(model, {name: torch.from_numpy(each) for name, each in saved.items()})
    assert model.log_ent_coef.item() == saved["algorithm/log_ent_coef"].item() < 0


@pytest.mark.parametrize("info", [{"won": True}, {"is_success": 1.0}, {"lives": 3}])
def test_a_win_short_of_the_routes_end_costs_no_death_penalty(info):
    class Short(Corridor):
        def step(self, action):
            return super().step(action)[0], 1, True, False, dict(info)

    reward = pa.CheckpointReward(corridor_route())
    envs = Training(GameMaker(Short), reward, pa.AgentSettings(envs=2)).learner().curriculum
    envs.reset()
    _, rewards, dones, _ = envs.step(np.array([RIGHT] * 2))
    assert dones.all() and rewards.tolist() == [1, 1]
