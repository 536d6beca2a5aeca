"""Games besides Montezuma's Revenge, from a recording to an agent."""

import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from runs import trial
from toy_footage import PatrolGame, walk

import playalong as pa
from playalong.agents.run import Run
from playalong.featurizers.default import choose_featurizer
from playalong.games.probing import scrolls_when_played
from playalong.games.solvers import winning_actions
from playalong.workflows.record import record

pytestmark = pytest.mark.expensive

NOOP, RIGHT, RIGHT_JUMP = 0, 3, 11
SCRIPTS = {
    "pitfall": [RIGHT] * 6 + [RIGHT_JUMP] * 2 + [RIGHT] * 16,
    "private-eye": [NOOP] * 3 + [RIGHT] * 12 + [NOOP] * 6 + [RIGHT] * 40,
}


@pytest.mark.parametrize("game", ["zelda", "doorkey", "coinrun", *SCRIPTS])
def test_the_whole_job_runs(game, cli, tmp_path, monkeypatch):
    # These agents have learned nothing, and most of these games would be played out for minutes.
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 20)
    monkeypatch.setattr("playalong.workflows.imitate.PATIENCE", 20)
    video, run, script = tmp_path / "play.mp4", tmp_path / "run", SCRIPTS.get(game)
    record(game, video, actions=script, solver=script is None, look="uploaded")
    flags = ("--env", game, "--envs", 4, "--steps", 512, "--out", run, "--json")
    figures = cli("imitate", video, *flags).figures
    assert figures["route"]["featurizer"] == ("scenery" if game == "coinrun" else "control")
    env = pa.make_game(game, exact=True)
    followed = trial(Run.load(run).route, env, script or winning_actions(pa.Game(env), 0))
    assert followed.reached >= figures["route"]["checkpoints"] - 1
    judged = cli("rollout", run, "--episodes", 2, "--patience", 20, "--json").figures
    assert len(judged["scores"]) == 2 and (judged["win_rate"] is None) == (game in SCRIPTS)
    if game == "doorkey":
        pays_in_the_stock_env(Run.load(run).route, winning_actions(pa.Game(env), 0))


def pays_in_the_stock_env(route, solution):
    """Its observations are codes, and its `render()` lights the agent's field of view."""
    env = pa.ImitationWrapper(gym.make("MiniGrid-DoorKey-8x8-v0", render_mode="rgb_array"), route)
    earned = []
    for actions in (solution, [env.unwrapped.actions.done] * 50):
        env.reset(seed=0)
        earned.append(sum(env.step(action)[1] for action in actions) / len(route))
    assert earned[0] >= 0.8 and earned[1] < 0.25


def test_coinrun_is_seeded_and_keeps_training_and_test_levels_apart():
    check_env(pa.make_game("coinrun-train").unwrapped)
    train, test = (
        [game.reset(seed=seed)[1]["level"] for seed in range(20)]
        for game in map(pa.make_game, ("coinrun-train", "coinrun-test"))
    )
    assert max(train) < 200 <= min(test) and len(set(train)) > 10
    assert pa.make_game("coinrun@7").reset()[1]["level"] == 7


def test_coinruns_last_frame_is_not_the_next_episodes_first():
    game = pa.make_game("coinrun")
    actions, first = winning_actions(pa.Game(game), 0), game.reset()[0]
    *_, (last, reward, terminated, _, info) = map(game.step, actions)
    assert (reward, terminated, info["won"]) == (10, True, True)
    assert not np.array_equal(first, last) and np.array_equal(first, game.reset()[0])


@pytest.mark.parametrize("name", ["coinrun@", "coinrun@-1", "coinrun@x", "coinrun@99999999999"])
def test_a_bad_coinrun_level_is_named(name):
    with pytest.raises(pa.InputError, match=r"coinrun.*level"):
        pa.make_game(name)


def test_a_missing_extra_gets_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "envpool", None)
    with pytest.raises(pa.InputError, match=r"pip install '\.\[coinrun\]'"):
        pa.make_game("coinrun")


@pytest.mark.parametrize("name", ["montezuma", "pitfall", "private-eye", "zelda", "coinrun"])
def test_only_coinrun_scrolls(name):
    assert scrolls_when_played(pa.Game(pa.make_game(name))) == (name == "coinrun")


def test_without_snapshots_the_avatar_is_found_by_replaying():
    route = pa.Route.from_video(walk(0), env=PatrolGame(), effort=0.25, progress=False)
    frames = walk(1)
    truth = [np.argwhere(frame[..., 0] == 220).mean(axis=0)[::-1] + 0.5 for frame in frames]
    assert np.median(np.linalg.norm(route.featurizer.track(frames) - truth, axis=1)) < 1.5
    assert route.featurizer.game_steps > 2 * route.featurizer.play_steps  # replays count


def test_a_game_that_neither_has_snapshots_nor_repeats_gets_scenery():
    class Unseeded(gym.ObservationWrapper):
        frames = 0

        def observation(self, frame):
            self.frames += 1
            frame[0, 0] = self.frames % 251
            return frame

    assert choose_featurizer(pa.Game(Unseeded(PatrolGame())), 1).method == "scenery"
