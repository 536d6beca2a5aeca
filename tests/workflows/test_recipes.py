"""Recipes, `--set`, and training from a demonstration."""

import json
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from corridor import CELLS, DIE, RIGHT, STAY, Corridor, Unrepeatable, corridor_route
from stable_baselines3.common.vec_env import DummyVecEnv

import playalong as pa
from playalong.agents.run import Run, RunRecord
from playalong.agents.tuning import AgentTuning
from playalong.games.maker import GameMaker
from playalong.recipes import paper
from playalong.recipes.choice import RECIPES, choose_recipe
from playalong.routes.checkpoints import centred

GAME, SMALL = "corridor:Corridor-v0", {"steps": 64, "envs": 2}


class Winnable(Corridor):
    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, {**info, "won": self.cell == CELLS - 1}


@pytest.fixture(autouse=True)
def short_games(monkeypatch):
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 20)


@pytest.fixture
def video(tmp_path):
    return pa.record(Corridor, tmp_path / "walk.mkv", actions=[STAY, RIGHT] * 7).video


def forbid_searching(monkeypatch):
    monkeypatch.setattr(
        "playalong.followers.explore.go_explore.GoExplore.run", lambda *_: pytest.fail("searched")
    )


@pytest.mark.parametrize(
    ("env", "featurizer", "recipe"),
    [
        ("zelda", None, "game"),
        ("Pendulum-v1", None, "state"),
        ("Pendulum-v1", "tdc", "game"),
        ("coinrun", None, "pixels"),
        (Unrepeatable, "pixels", "pixels"),
    ],
)
def test_auto_chooses_by_playing(env, featurizer, recipe):
    with GameMaker(env)() as game:
        assert choose_recipe("auto", game, featurizer).recipe.name == recipe


def test_the_recipe_is_printed_saved_and_obeyed(video, cli, tmp_path):
    flags = ("--env", GAME, "--featurizer", "pixels", "--steps", 64, "--envs", 2, "--json")
    chosen = cli("imitate", video, *flags, "--out", tmp_path / "a")
    assert "Recipe: game, since the game has snapshots" in chosen.err
    assert chosen.figures["recipe"] == RunRecord.load(tmp_path / "a").recipe == "game"
    assert all(chosen.figures["used"].values())
    asked = cli("imitate", video, *flags, "--recipe", "pixels", "--out", tmp_path / "b").figures
    assert asked["recipe"] == "pixels" and not any(asked["used"].values())


def test_the_state_recipe_leaves_the_users_flags_alone():
    recipe = choose_recipe("state", game := pa.Game(pa.make_game("Pendulum-v1")), None).recipe
    for reader, steps in ((None, 16), (pa.StateFeaturizer(), 64)):
        route = SimpleNamespace(reader=reader, hold=2)
        settings = recipe.settings(game, pa.AgentSettings(gamma=0.9), route)
        assert (settings.gamma, settings.epochs, settings.observe) == (0.9, 10, "state")
        assert settings.steps_per_update == steps


def test_a_flag_that_equals_the_usual_default_is_the_users_too(video, cli, tmp_path):
    flags = ("--env", GAME, "--featurizer", "pixels", "--recipe", "paper", "--every", 2)
    cli(
        "imitate",
        video,
        *flags,
        "--steps",
        64,
        "--envs",
        2,
        "--gamma",
        0.97,
        "--out",
        tmp_path / "run",
    )
    used = RunRecord.load(tmp_path / "run").settings
    assert (used.gamma, used.gae_lambda, used.envs, used.epochs) == (0.97, 0.95, 2, 3)


def test_imitate_trains_from_a_follow_without_searching_again(video, cli, tmp_path, monkeypatch):
    found = pa.follow(video, GAME, tmp_path / "follow", featurizer="pixels", steps=2000)
    forbid_searching(monkeypatch)
    flags = ("--steps", 64, "--envs", 2, "--json")
    figures = cli("imitate", tmp_path / "follow", *flags, "--out", tmp_path / "a").figures
    assert figures["used"]["cloning"]
    assert figures["route"]["demonstration"]["steps"] == found.search_steps
    assert pa.imitate(found, out=tmp_path / "b", **SMALL).used["cloning"]
    for folder in ("follow", "a", "b"):
        assert pa.load_demonstration(tmp_path / folder).actions == found.actions


def test_a_reproduced_demonstration_is_kept_under_another_rule(video, tmp_path, monkeypatch):
    found = pa.follow(video, Winnable, tmp_path / "follow", featurizer="pixels", steps=2000)
    forbid_searching(monkeypatch)
    result = pa.imitate(tmp_path / "follow", Winnable, tmp_path / "a", every=4, **SMALL)
    assert found.reproduced and result.used["cloning"]
    assert result.route["checkpoints"] < found.checkpoints


def test_actions_alone_are_enough_to_learn_from(tmp_path, monkeypatch):
    forbid_searching(monkeypatch)
    walk, options = pa.Demonstration([RIGHT] * 7), {"featurizer": "pixels", "envs": 4}
    result = pa.imitate(walk, Corridor, tmp_path / "run", steps=2048, **options)
    assert result.route["checkpoints"] == 7 and result.used["cloning"]
    assert pa.rollout(tmp_path / "run", 3, env=Corridor, greedy=True).scores == [10] * 3
    with pytest.raises(pa.InputError, match="action 9 is none of"):
        pa.imitate(pa.Demonstration([9]), Corridor, tmp_path / "bad", **SMALL)


def test_a_followed_continuous_run_is_cloned(tmp_path):
    class Pushed(Corridor):
        action_space = gym.spaces.Box(-1, 1, (1,))

        def step(self, action):
            return super().step(int(action[0] > 0.5))

    found = pa.follow(corridor_route(), Pushed, tmp_path / "follow", steps=2000)
    assert np.ndim(found.actions) == 2
    assert pa.imitate(found, Pushed, tmp_path / "run", **SMALL).used["cloning"]


def test_a_video_needs_an_env_and_a_search_must_be_finished(video, cli, tmp_path):
    assert "does not say which game" in cli("imitate", video, "--out", tmp_path / "a").err
    corridor_route().save(tmp_path / "route")
    with pytest.raises(pa.InputError, match="holds no demonstration"):
        pa.load_demonstration(tmp_path / "route")


def test_set_reaches_each_part_and_is_saved(video, cli, tmp_path):
    changes = (
        "agent.network.width=8",
        "agent.play.stuck_steps=[5, 9]",
        "route.rooms.changed=15",
        "explore.settling_steps=3",
        "audit.resets=7",
        "featurizer.grid=8",
        "reward.sharpness=2.5",
    )
    flags = ("--env", GAME, "--featurizer", "scenery", "--reward", "orca", "--ignore-audit")
    given = [word for change in changes for word in ("--set", change)]
    result = cli("imitate", *given, video, *flags, "--steps", 64, "--out", tmp_path / "run")
    assert result.code == 0, result.err
    record, found = RunRecord.load(tmp_path / "run"), pa.load_demonstration(tmp_path / "run")
    assert (record.tuning.network.width, record.tuning.play.stuck_steps) == (8, (5, 9))
    assert (found.route.settings.rooms.changed, found.route.featurizer.tuning.grid) == (15, 8)
    assert (found.settings["settling_steps"], record.audit["settings"]["resets"]) == (3, 7)
    assert pa.load_agent(tmp_path / "run", env=GAME).episodes.reward.settings.sharpness == 2.5
    assert json.loads((tmp_path / "run" / "run.json").read_text())["request"]["set"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("agent.play.sharp=1", "there is no agent.play.sharp; agent.play has sharpness"),
        ("agent.play=1", "agent.play has sharpness"),
        ("agent.play.sharpness.more=1", "agent.play.sharpness has no settings"),
        ("play.sharpness=1", "there is no play; the groups are route"),
        ("agent.play.moves=few", "agent.play.moves cannot be 'few'"),
        ("agent.play.stuck_steps=[1", "stuck_steps cannot be"),
        ("agent.play.moves", "takes PATH=VALUE"),
        ("reward.scale=2", "reward has no settings"),
    ],
)
def test_a_wrong_change_is_refused_before_any_work(change, cause, video, cli, tmp_path):
    result = cli("imitate", video, "--env", GAME, "--set", change, "--out", tmp_path / "run")
    assert result.code == 2 and cause in result.err and not (tmp_path / "run").exists()


def test_set_changes_how_a_trained_agent_plays(tmp_path):
    pa.imitate(corridor_route(), Corridor, tmp_path, steps=1024, envs=4)
    usual = pa.rollout(tmp_path, env=Corridor).lengths
    flat = {"agent.play.sharpness": 0, "agent.play.stuck_sharpness": 0}
    assert np.std(pa.rollout(tmp_path, env=Corridor, set=flat).lengths) > np.std(usual)
    with pytest.raises(pa.InputError, match="settled by training"):
        pa.rollout(tmp_path, env=Corridor, set=["agent.network.width=8"])


def test_a_demonstration_found_by_replaying_is_cloned_without_snapshots(tmp_path):
    class Uncopied(Corridor):
        """Its state is out of reach of a copy, as a physics engine's is."""

        def __init__(self):
            super().__init__()
            cell = [0]
            self.get, self.put = lambda: cell[0], lambda value: cell.__setitem__(0, value)

        cell = property(lambda self: self.get(), lambda self, value: self.put(value))

    assert not GameMaker(Uncopied)().has_snapshots
    pa.follow(corridor_route(), Uncopied, tmp_path / "follow", steps=2000)
    used = pa.imitate(tmp_path / "follow", Uncopied, tmp_path / "run", **SMALL).used
    assert used == {"search": True, "cloning": True, "snapshot_starts": False}


@pytest.mark.filterwarnings("ignore:.*(failed the audit|has collapsed)")
@pytest.mark.parametrize(("given", "method"), [(None, "tdc"), ("vae", "vae")])
def test_the_paper_recipe_uses_nothing_but_videos_and_its_own_rule(
    given, method, tmp_path, monkeypatch
):
    forbid_searching(monkeypatch)
    monkeypatch.setitem(paper._ENCODER, "initial_size", 36)  # the paper's 140 takes a minute
    walk = [RIGHT, *[STAY] * 5] * 7
    videos = [
        pa.record(Corridor, tmp_path / f"{n}.mkv", actions=walk[: 37 - n]).video for n in (1, 0)
    ]
    asked = {"recipe": "paper", "featurizer": given}
    figures = pa.imitate(videos, GAME, tmp_path / "run", **asked, **SMALL)
    route = (run := Run.load(figures.run)).route
    assert not any(figures.used.values()) and route.featurizer.game_steps == 0
    assert (route.name, route.branches, route.rule) == (videos[0], (), pa.Rule.paper())
    assert route.course.frame_numbers.tolist() == [16, 32]
    assert route.featurizer.method == method and route.featurizer.steps_trained == 1
    assert route.featurizer.points(route.course.embeddings) is None  # it has no focus
    assert not route.settings.registration.recolours
    agent = run.agent(list(range(5)))
    agent.begin(0, first := pa.Game(Corridor()).reset())
    seen = agent.episodes.observe([0])
    assert seen["frames"].shape == (1, 4, 84, 84)
    now = centred(route.featurizer.featurize([first.picture]), route.course.mean)
    np.testing.assert_allclose(seen["cosines"], now @ route.course.embeddings.T, atol=1e-3)


def test_without_early_endings_an_episode_outlasts_a_death_and_a_stall():
    games = DummyVecEnv([Corridor])
    tuning = RECIPES["paper"].tuning(AgentTuning())
    envs = pa.VecImitationWrapper(games, corridor_route())
    envs = pa.make_agent(envs, tuning=tuning, patience=3, death_penalty=0).get_env()
    envs.reset()
    steps = [envs.step(np.array([action])) for action in [RIGHT, DIE, *[STAY] * 9, DIE, DIE]]
    assert [bool(done[0]) for _, _, done, _ in steps] == [False] * 12 + [True]
    assert sum(reward[0] for _, reward, _, _ in steps) == 1
