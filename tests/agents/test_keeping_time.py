"""The timetable, the clock, and the agent that keeps time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hall import LASER, LEFT, LEVER, RIGHT, STAY, USE, WAY, Hall, RedFinder, hall_route
from hypothesis import given
from hypothesis import strategies as st

import playalong as pa
from playalong.agents.agent import Agent
from playalong.agents.episodes import Episode
from playalong.agents.run import Run, RunRecord
from playalong.agents.timed.episodes import TimedEpisodes
from playalong.agents.timed.rehearsal import Rehearsal
from playalong.agents.timed.settings import TimedSettings
from playalong.agents.training import Training
from playalong.agents.tuning import AgentTuning, PlaySettings
from playalong.demos.saved import load_beside
from playalong.games.maker import GameMaker
from playalong.recipes.game import GameRecipe
from playalong.rewards.trials import run_trial
from playalong.timing.cycles import likeliest_phase
from playalong.timing.easing import MOST_NO_OPS, Retiming
from playalong.timing.preparation import make_timetable
from playalong.timing.reference import Reference, replay
from playalong.timing.sight import Sight
from playalong.timing.timetable import Timetable

SETTINGS, PERIOD = TimedSettings(), 32


class Draughty(Hall):
    """Its laser's phase depends on the seed."""

    def reset(self, *, seed=None, options=None):
        _, info = super().reset(seed=seed)
        self.state = self.state._replace(time=seed or 0)
        return self.draw(), info


@pytest.fixture(scope="module")
def hall():
    """A route, its demonstration, and their timetable."""
    route = hall_route()
    cursors = run_trial(pa.CheckpointReward(route), pa.Game(Hall()).replay(WAY, 0)).cursors
    found = pa.Demonstration(WAY, cursors=cursors, route=route)
    return route, found, make_timetable(route, found, GameMaker(Hall), 1, SETTINGS.timing)[0]


def episodes_of(hall):
    return TimedEpisodes(hall[2], hall[0].featurizer, range(4), SETTINGS)


def learner_of(hall, envs=8):
    route, found, timetable = hall
    settings, reward = pa.AgentSettings(envs=envs), pa.CheckpointReward(route)
    terms = {"demonstration": found, "timetable": timetable}
    return Training(GameMaker(Hall), reward, settings, **terms).learner()


@pytest.fixture(scope="module")
def untrained(hall):
    return learner_of(hall).model.policy


def played(hall, policy, forced, steps=200):
    """The hall's last state, when `forced` gives the actions for some of the steps."""
    agent, game = Agent(policy, episodes_of(hall), range(4), greedy=True), pa.Game(Hall())
    agent.begin(0, game.reset(0))
    for step in range(steps):
        action = forced.get(step, agent.choose([0])[0])
        agent.episodes.step([0], [action], [game.step(action)])
    return game.env.unwrapped.state


def test_the_survey_finds_the_lasers_period_and_no_stop_under_it(hall):
    timetable = hall[2]
    (cycle,) = timetable.cycles.values()
    places = timetable.reference.positions[cycle.stops, 0]
    assert cycle.period == PERIOD and places.min() < LASER and np.abs(places - LASER).min() > 2


def test_positions_are_exact_although_the_detector_errs(hall):
    class Astigmatic(RedFinder):
        def spot(self, stacks, near=()):
            return super().spot(stacks) + np.array([2, -1, 0])

    route = replace(hall[0], featurizer=Astigmatic())
    timetable, _ = make_timetable(route, hall[1], GameMaker(Hall), 1, SETTINGS.timing)
    game = pa.Game(Hall())
    true = [(game.env.unwrapped.state.x, 63) for _ in game.replay(WAY, 0)]
    assert np.allclose(timetable.reference.positions, true)


def test_a_timetable_is_the_same_after_saving(hall):
    arrays = hall[2].arrays()
    again = Timetable.from_arrays(arrays).arrays()
    assert again.keys() == arrays.keys()
    assert all(np.array_equal(again[name], arrays[name]) for name in arrays)


@given(st.integers(0, 39), st.integers(1, 9))
def test_the_likeliest_phase_is_the_middle_of_the_best_even_across_the_end(first, count):
    costs = np.roll(np.arange(40) >= count, first)
    assert likeliest_phase(costs) == ((first + (count - 1) // 2) % 40, count - 1)


def test_keeping_time_pays_more_than_idling_hurrying_or_missing_the_lever(hall):
    score_line = np.arange(105 * 80 * 3).reshape(105, -1)[:8].ravel()
    display, lever = np.array([score_line, 0 * score_line]), np.array([[37, 0]])
    reference = replace(hall[2].reference, display=display, display_changes=lever)
    watched = *hall[:2], replace(hall[2], reference=reference, events=lever)

    def paid(actions):
        timed, time_steps = episodes_of(watched), pa.Game(Hall()).replay(actions, 0)
        timed.begin(0, next(time_steps))
        pairs = zip(actions, time_steps, strict=False)
        return sum(timed.step([0], [action], [time_step])[0] for action, time_step in pairs)

    no_lever = [STAY if (at, action) == (36, USE) else action for at, action in enumerate(WAY)]
    assert paid(WAY) == 0
    assert max(paid([STAY] * len(WAY)), paid([RIGHT] * len(WAY)), paid(no_lever)) <= -1


def test_before_any_training_the_policy_copies_the_demonstration(hall, untrained):
    state = played(hall, untrained, {})
    assert state.has_key and state.pulled and state.lives == 3


@pytest.mark.parametrize("delay", range(12, 12 + PERIOD, 3))
def test_an_agent_that_is_held_up_waits_for_the_lasers_phase(hall, untrained, delay):
    state = played(hall, untrained, dict.fromkeys(range(delay), LEFT))
    assert state.x > LEVER and state.lives == 3


def test_after_a_death_it_goes_on_from_the_respawn_in_phase(hall, untrained):
    state = played(hall, untrained, dict.fromkeys(range(14), RIGHT))
    assert state.x > LEVER and state.lives == 2


class Pitted(Hall):
    """It begins by falling into a pit, and climbs out only by USE."""

    depth = 0

    def draw(self):
        frame, x = super().draw(), self.state.x
        frame[58:68, x - 2 : x + 2] = 0
        frame[58 + self.depth : 68 + self.depth, x - 2 : x + 2] = (255, 0, 0)
        return frame

    def step(self, action):
        self.depth = 30 if self.state.time == 2 else max(self.depth - 2 * (action == USE), 0)
        return super().step(STAY if self.depth > 6 else action)


@pytest.mark.parametrize(("stalled", "gets_out"), [(40, True), (10_000, False)])
def test_an_agent_in_a_pit_wanders_until_it_is_out(hall, untrained, stalled, gets_out):
    torch.manual_seed(0)
    settings = replace(SETTINGS, wandering=replace(SETTINGS.wandering, stalled=stalled))
    timed = TimedEpisodes(hall[2], hall[0].featurizer, range(4), settings)
    agent, game = Agent(untrained, timed, range(4), greedy=True), Pitted()
    observation, info = game.reset()
    for _ in range(400):
        observation, *_, info = game.step(agent.act(observation, info))
    assert (game.state.x > LEVER) == gets_out


def test_a_clumsy_policy_repeats_the_run_that_it_rehearsed(hall):
    clumsy = replace(SETTINGS, network=replace(SETTINGS.network, floor=0.3))
    terms = {"demonstration": hall[1], "timetable": hall[2], "tuning": AgentTuning(timed=clumsy)}
    policy = Training(GameMaker(Hall), pa.CheckpointReward(hall[0]), **terms).learner().model.policy

    def ends(rehearsed):
        timed = TimedEpisodes(hall[2], hall[0].featurizer, range(4), SETTINGS, rehearsed)
        agent, game = Agent(policy, timed, range(4)), Hall()
        observation, info = game.reset()
        for _ in WAY:
            observation, *_, info = game.step(agent.act(observation, info))
        return game.state

    torch.manual_seed(0)
    agent = Agent(policy, episodes_of(hall), range(4), play=PlaySettings())
    rehearsal = Rehearsal(agent, pa.Game(Hall()), np.random.default_rng(0), SETTINGS.rehearsal)
    rehearsal.run(lambda: False)
    (end,) = {ends(rehearsal.choices) for _ in range(5)}
    assert end.x > LEVER and end.lives == 3
    assert len({ends(None) for _ in range(5)}) > 1
    assert rehearsal.steps < 2000  # the other resets are seen to begin in the same state


def test_practice_begins_before_the_place_that_fails(hall):
    practice = learner_of(hall).curriculum
    for _ in range(100):
        practice.take_note(Episode(frames=(0, 42), ending="life lost"))
        practice.take_note(Episode(frames=(0, len(WAY)), ending="paused"))
    assert practice.starts.failure_rates.argmax() == 42 // SETTINGS.practice.stretch
    frames = np.array([practice.starts.choose().timing.frame for _ in range(300)])
    assert frames.max() < 42 and np.mean(frames > 8) > 0.6


def test_a_practice_episode_ends_at_a_death_which_costs_one(hall):
    practice = learner_of(hall, envs=2).curriculum
    practice.reset()
    steps = [practice.step(np.array([RIGHT] * 2)) for _ in range(14)]
    _, rewards, dones, infos = steps[-1]
    assert not any(done[0] for _, _, done, _ in steps[:-1]) and dones[0] and rewards[0] <= -1
    assert infos[0]["finished"].from_start and infos[0]["finished"].ending == "life lost"


def test_time_is_kept_only_in_a_world_that_repeats_and_with_a_whole_demonstration(hall):
    route, found, _ = hall

    def keeps_time(game=Hall, found=found, **flags):
        return GameRecipe().keeps_time(pa.Game(game()), pa.AgentSettings(**flags), route, found)

    assert keeps_time() and not keeps_time(Draughty) and not keeps_time(algorithm="dqn")
    assert not keeps_time(found=None) and not keeps_time(found=replace(found, cursors=[1]))


@pytest.mark.expensive
def test_a_timed_run_is_saved_resumed_started_from_and_distilled(hall, tmp_path, monkeypatch):
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 20)
    options = {"steps": 256, "envs": 4, "featurizer": RedFinder, "ignore_audit": True}
    pa.follow(hall[0], Hall, found := tmp_path / "found", steps=20_000)
    first = pa.imitate(found, Hall, tmp_path / "first", **options)
    assert first.reward == "timed" and first.survey_steps > 0 and np.median(first.scores) == 50

    assert first.rehearsal_steps > 0 and Run.load(tmp_path / "first", RedFinder).rehearsed

    agent, game = pa.load_agent(tmp_path / "first", featurizer=RedFinder, greedy=True), Hall()
    observation, info = game.reset()
    for _ in range(200):
        observation, *_, info = game.step(agent.act(observation, info))
    assert game.state.pulled and game.state.lives == 3

    options["start_from"] = tmp_path / "first"
    assert pa.imitate(found, Hall, tmp_path / "second", **options).reward == "timed"
    with pytest.raises(pa.InputError, match="keeps time"):
        pa.imitate(found, Hall, tmp_path / "third", reward="checkpoints", **options)
    assert not (tmp_path / "third").exists()

    own = {"env": Hall, "featurizer": RedFinder}
    assert pa.distil(tmp_path / "first", tmp_path / "student", steps=64, **own).steps >= 64

    record = RunRecord.load(tmp_path / "first")
    run = Run.load(tmp_path / "first", RedFinder)
    run.record.finished = False
    run.save()
    del options["start_from"]
    resumed = pa.imitate(found, Hall, tmp_path / "first", **options | {"steps": 1024})
    assert record.steps < 1024 <= resumed.steps and resumed.survey_steps == first.survey_steps


def test_the_noop_protocol_leaves_only_the_late_start():
    def ends(protocol):
        game = GameMaker("montezuma").under(protocol)()
        actions = [0] * 10 + [3, 0, 4, 0, 3] * 3 + [0] * 4
        runs = (list(game.replay(actions, seed)) and game.member("ale") for seed in range(8))
        return game.member("protocol"), len({int(ale.getRAM()[42]) for ale in runs})

    assert ends("noop") == ("noop", 1) and ends("sticky")[1] > 1
    with pytest.raises(pa.InputError, match="Atari"):
        GameMaker(Hall).under("noop")


def test_montezumas_reference_waits_out_the_no_ops_and_still_leaves_the_room(demo_route):
    route, found, maker = pa.Route.load(demo_route), load_beside(demo_route), GameMaker("montezuma")
    reference = make_timetable(route, found, maker, 1, SETTINGS.timing)[0].reference
    assert not reference.actions[:MOST_NO_OPS].any()
    time_steps = replay(maker(exact=True), reference.actions.tolist(), found.seed)
    assert sum(time_step.reward for time_step in time_steps) == 400


def test_a_life_that_is_about_to_be_won_is_not_taken_for_one_lost(demo_route):
    route, found, maker = pa.Route.load(demo_route), load_beside(demo_route), GameMaker("montezuma")
    game, timing = maker(exact=True), SETTINGS.timing
    pictures = (each.picture for each in found.replay(game))
    sight = Sight.learned(route.featurizer, pictures, timing.sight)
    actions = [3] * 4 + [0] * 400
    reference = Reference.filmed(game, actions, 0, sight, np.empty((2, 0), int), timing.clock)
    lives = np.minimum(reference.lives, 5 + (np.arange(len(reference)) >= 200))
    emulator = game.emulator()
    emulator.lives = lambda: 5 + (emulator._ale.getEpisodeFrameNumber() >= 200)
    retiming = Retiming(emulator, replace(reference, lives=lives), np.empty((0, 2)), sight, timing)
    assert retiming.with_a_late_start() is not None


# A searched run, with a letter for each action. It crosses three lasers as they come back on.
NARROW_ESCAPE = (
    "qhhohpddibbbiijjjbkkkkkkkjjjjjdiiiiicccfoobfffffffiifffnnbbbbbnpppcccceeeiiiiiiiiiiiiiiiii"
    "iiiiiiijjiiiqeeeeeeeeeeeemmmejjaaaaaaaaaaafffoooooooooooeeeeejeeerrkkkkjjjjjjjjmmmkkkkkklp"
    "allcccqqkqqoookcbgggggmeooooooodffnhhhpppkkqnnnnnnnnnloooooffffffffkmqqqqqqllhhhllaaaaacmm"
    "ddjoooooaaollllhhmggqiifkkkkkkkkkchdbbgggglllqqfgggggggldqiiiibbbbqqqkkkkkkkkkkemmmaaaakkp"
    "aaaaagggggcffbjjjjjmnnnfccrmoooodddddcccbbbbbbbcccqqqqqbkkkkkhheehhmmmmmmmmmmhjjjgggeeeeee"
    "eebbbbkkkkkkjjjjjjjjjjjjjjjjeajj"
)


def test_a_run_that_dies_if_it_is_late_gets_a_margin(demo_route):
    route, game = pa.Route.load(demo_route), GameMaker("montezuma")(exact=True)
    actions, timing = (
        np.repeat([ord(each) - ord("a") for each in NARROW_ESCAPE], 4),
        SETTINGS.timing,
    )
    pictures = (each.picture for each in game.replay(actions[::4], 0))
    sight = Sight.learned(route.featurizer, pictures, timing.sight)
    score = np.arange(6 * 480, 14 * 480)
    reference = Reference.filmed(
        game, actions, 0, sight, np.array([score, 0 * score]), timing.clock
    )
    run = Retiming(game.emulator(), reference, np.empty((0, 2)), sight, timing).with_margins()

    def lives_if_late(actions, frame):
        *_, last = replay(game, [*actions[:frame], 0, 0, 0, 0, *actions[frame:]], 0)
        return last.lives

    assert lives_if_late(actions, 1808) == 5
    assert lives_if_late(run.actions, run.sources.index(1808)) == 6
