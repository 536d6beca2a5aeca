from functools import partial
from types import SimpleNamespace

import corridor
import numpy as np
import pytest
import torch
from corridor import Corridor, corridor_route
from gymnasium.spaces import Discrete
from hall import RIGHT, Hall, hall_route

import playalong as pa
from playalong.agents.agent import Agent, Episodes
from playalong.agents.episodes import Episode
from playalong.agents.learning import STALL_STEPS, has_levelled_off, is_reliable, stalled_at
from playalong.agents.observations import Observer
from playalong.agents.start_states import StartStates
from playalong.agents.training import Training
from playalong.agents.tuning import AgentTuning, CurriculumSettings, PlaySettings
from playalong.games.maker import GameMaker
from playalong.routes.progress import Detection, Progress

JUMP = 1


def learner(env, route, demonstration=None, **settings):
    settings = pa.AgentSettings(envs=1, **settings)
    return Training(
        GameMaker(env), pa.CheckpointReward(route), settings, demonstration=demonstration
    ).learner()


def test_cloning_makes_the_searchs_action_likelier_where_the_agent_fails(demo_route):
    route, actions = pa.Route.load(demo_route), pa.demo_actions()
    demonstration = pa.Demonstration(actions, cursors=[0] * len(actions))
    made, key = learner("montezuma", route, demonstration), min(route.course.gates)
    for _ in range(60):
        made.curriculum.take_note(Episode(cursor=key, ending="stalled"))
    starts = made.curriculum.starts
    assert np.flatnonzero(starts.failure_rates() > 0.5).tolist() == [key]

    seen, game = (
        Episodes(made.reward, Observer(route, Discrete(18))),
        GameMaker("montezuma")(exact=True),
    )
    seen.begin(0, game.reset(0))
    for action in actions[: actions.index(JUMP)]:
        seen.step([0], [action], [game.step(action)])
    before = made.model.policy.get_distribution(
        made.model.policy.obs_to_tensor(seen.observe([0]))[0]
    )
    assert before.distribution.probs[0, JUMP] < 0.06
    for _ in range(40):
        made.cloning.where_it_fails(made.model.policy)
    assert made.model.predict(seen.observe([0]), deterministic=True)[0] == JUMP


def test_the_observation_shows_how_long_ago_a_dim_thing_vanished():
    observer, grey = Observer(hall_route(), Discrete(4)), np.zeros((105, 80), np.uint8)
    lit = grey.copy()
    lit[50:70, 44:48] = 20
    memory, traces = observer.remember(Detection(None, lit, 40, 60, 9)), []
    for _ in range(25):
        memory = observer.remember(Detection(None, grey, 40, 60, 9), 0, memory)
        traces.append(int(observer.observe([memory], [Progress()])["picture"][0, -1].min()))
    assert traces[0] == 1 and all(np.diff(traces) > 0) and traces[-1] < 110


def test_a_flickering_thing_looks_the_same_at_every_step_in_some_view():
    observer, frames = Observer(hall_route(), Discrete(4)), np.zeros((2, 105, 80), np.uint8)
    frames[0, 50:70:2, 46:48] = frames[1, 51:70:2, 46:48] = 60
    memory, pictures = None, []
    for step in range(4):
        memory = observer.remember(Detection(None, frames[step % 2], 40, 60, 9), 0, memory)
        pictures.append(observer.observe([memory], [Progress()])["picture"][0, 1:])
    assert any(a.max() == 255 and np.array_equal(a, b) for a, b in zip(*pictures[2:], strict=True))


def test_a_death_costs_the_penalty_and_a_step_back_is_no_negative_failure():
    curriculum = learner(Hall, hall_route(), death_penalty=5).curriculum
    curriculum.reset()
    rewards = [curriculum.step(np.array([RIGHT]))[1][0] for _ in range(14)]
    assert rewards[-1] == -5 and min(rewards[:-1]) == 0
    for _ in range(50):
        curriculum.take_note(Episode(first_checkpoint=5, cursor=2, ending="life lost"))
    assert 0 <= curriculum.starts.survival().min() < 0.1


def test_the_death_penalty_fades_where_nearly_every_try_fails():
    curriculum = learner(Hall, hall_route(), death_penalty=5, reward_only=True).curriculum
    curriculum.reset()
    steps = [curriculum.step(np.array([RIGHT])) for _ in range(14 * 40)]
    penalties = [-rewards[0] for _, rewards, dones, _ in steps if dones[0]]
    assert penalties[0] == 5 and 0 < penalties[-1] < 1


def test_training_goes_through_the_public_wrapper_and_sees_what_the_loaded_agent_does():
    route, game = hall_route(), pa.Game(Hall())
    curriculum = learner(Hall, route).curriculum
    assert type(curriculum.venv.venv) is pa.VecImitationWrapper
    alone = Episodes(pa.CheckpointReward(route), Observer(route, Discrete(4)))
    alone.begin(0, game.reset())
    curriculum.reset()
    for _ in range(10):
        trained_on, paid, *_ = curriculum.step(np.array([RIGHT]))
        assert alone.step([0], [RIGHT], [game.step(RIGHT)]) == paid.tolist()
        assert all(np.array_equal(trained_on[k], part) for k, part in alone.observe([0]).items())


def test_a_stall_is_noticed_only_when_progress_has_stopped():
    def history(checkpoint):
        return [
            {"steps": s, "checkpoint": checkpoint(s)} for s in range(0, 3 * STALL_STEPS, 10_000)
        ]

    assert stalled_at(history(lambda steps: min(12, steps / 1000)), 100) == 12
    assert stalled_at(history(lambda steps: steps / 10_000), 100) is None
    assert stalled_at(history(lambda steps: 99), 100) is None


def test_episodes_start_before_the_stretch_that_fails():
    curriculum = StartStates(60, np.random.default_rng(0))
    for cursor in range(1, 60):
        curriculum.add(SimpleNamespace(progress=SimpleNamespace(cursor=cursor)))
    for episode in range(200):
        curriculum.note_episode(0, *((30, True) if episode % 2 else (60, False)))
    starts = [curriculum.choose() for _ in range(200)]
    assert (
        np.mean([start is not None and 24 < start.progress.cursor <= 30 for start in starts]) > 0.75
    )


@pytest.mark.parametrize(("lives", "least", "most"), [(1, 0.15, 0.33), (6, 0.42, 0.6)])
def test_practice_goes_as_far_as_the_games_lives_would(lives, least, most):
    starts = StartStates(70, np.random.default_rng(0))
    starts.lives = lives
    for cursor in range(1, 70):
        starts.add(SimpleNamespace(progress=SimpleNamespace(cursor=cursor)))
    for episode in range(200):  # six hazards, each of which kills every other try
        for first in range(0, 70, 10):
            starts.note_episode(first, first + 9 + episode % 2, first < 60 and not episode % 2)
    cursors = [starts.choose().progress.cursor for _ in range(300)]
    assert least < np.mean(np.array(cursors) > 30) < most


def test_the_curriculum_counts_the_lives_that_a_game_begins_with():
    curriculum = learner(Hall, hall_route()).curriculum
    curriculum.reset()
    assert curriculum.starts.lives == 3


def test_a_set_share_of_steps_is_played_from_the_true_start():
    # With no run-up, or a snapshot episode in so short a hall would often begin at the start.
    tuning = AgentTuning(curriculum=CurriculumSettings(run_up=1))
    reward, settings = pa.CheckpointReward(hall_route()), pa.AgentSettings(envs=10)
    walled = GameMaker(partial(Hall, wall=30))
    curriculum = Training(walled, reward, settings, tuning).learner().curriculum
    curriculum.reset()
    infos = [info for _ in range(900) for info in curriculum.step(np.full(10, RIGHT))[3]]
    episodes = [info["finished"] for info in infos[3000:] if "finished" in info]
    share = np.average([e.from_start for e in episodes], weights=[e.steps for e in episodes])
    assert 0.05 < share < 0.2


def test_a_playing_agent_is_surer_than_in_training_until_it_is_stuck():
    route, game = hall_route(), pa.Game(Hall())
    policy = learner(Hall, route).model.policy
    policy.action_net.weight.data.zero_()
    policy.action_net.bias.data[:] = torch.tensor([1.0, 0, 0, 0])
    episodes = Episodes(pa.CheckpointReward(route), Observer(route, Discrete(4)))
    agent = Agent(policy, episodes, game.actions, play=PlaySettings(moves=0))
    agent.begin(0, game.reset())
    for waited, scale in ((0, 3), (200, 0.7)):
        episodes.progress(0).steps_since_checkpoint = waited
        assert np.isclose(agent.advise([0])[1][0, 0], np.exp(scale) / (np.exp(scale) + 3))


def test_only_nine_complete_episodes_in_ten_are_reliable():
    def episodes(complete, others, ending="stalled", checkpoint=19):
        done = [Episode(checkpoint=20, ending="route complete")] * complete
        return done + [Episode(checkpoint=checkpoint, ending=ending)] * others

    assert is_reliable(episodes(27, 3), 20)
    assert not is_reliable(episodes(26, 4), 20) and not is_reliable(episodes(10, 0), 20)
    assert is_reliable(episodes(0, 30, "paused"), 20)
    assert not is_reliable(episodes(0, 30, "paused", checkpoint=0), 1)


def test_a_return_has_levelled_off_only_once_it_has_long_stopped_rising():
    def history(value, steps=3 * STALL_STEPS):
        return [{"steps": s, "imitation_return": value(s)} for s in range(0, steps, 10_000)]

    assert has_levelled_off(history(lambda steps: min(steps, STALL_STEPS)))
    assert not has_levelled_off(history(lambda steps: steps))
    assert not has_levelled_off(history(lambda steps: steps - 4 * STALL_STEPS))
    assert not has_levelled_off(history(lambda steps: 1, STALL_STEPS))


@pytest.mark.expensive
def test_training_stops_early_only_if_it_was_given_no_budget(tmp_path):
    train = partial(pa.imitate, corridor_route(), Corridor, workers=1, reward_only=True)
    early = train(tmp_path / "early", ignore_audit=True)
    assert early.steps < 50_000 and min(early.checkpoints) == len(corridor_route())
    longer = early.steps + 4096
    assert train(tmp_path / "whole", ignore_audit=True, steps=longer).steps >= longer


@pytest.mark.parametrize(("info", "penalty"), [({}, 0), ({"won": True}, 0), ({"won": False}, 5)])
def test_an_ending_at_the_routes_end_is_a_death_only_if_the_game_says_so(info, penalty):
    class Ending(Corridor):
        def reset(self, **arguments):
            return super().reset(**arguments)[0], {}

        def step(self, action):
            return *super().step(action)[:4], dict(info)

    curriculum = learner(Ending, corridor_route(), death_penalty=5, reward_only=True).curriculum
    curriculum.reset()
    steps = (curriculum.step(np.array([corridor.RIGHT])) for _ in range(100))
    assert next(rewards[0] for _, rewards, dones, _ in steps if dones[0]) == 1 - penalty
