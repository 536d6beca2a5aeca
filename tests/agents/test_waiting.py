"""What teaches an agent to wait at a timed hazard. The hall's laser is lit 26 steps in 32."""

import numpy as np
import pytest
from hall import LASER, RIGHT, STAY, Hall, hall_route

import playalong as pa
from playalong.agents.training import Training
from playalong.agents.tuning import AgentTuning, CurriculumSettings
from playalong.games.maker import GameMaker


def learner(env=Hall, tuning=CurriculumSettings(), **settings):
    settings, reward = pa.AgentSettings(envs=1, **settings), pa.CheckpointReward(hall_route())
    made = Training(GameMaker(env), reward, settings, AgentTuning(curriculum=tuning)).learner()
    return made, made.curriculum.reset()


def test_hesitation_makes_standing_still_likely_just_before_a_death():
    made, seen = learner()
    policy, path, infos = made.model.policy, [], []
    for _ in range(14):
        path.append(policy.obs_to_tensor(seen)[0])
        seen, _, _, info = made.curriculum.step(np.array([RIGHT]))
        infos.append(info)
    assert [info[0]["ended_in_death"] for info in infos] == 13 * [False] + [True]

    def chance(step):
        return policy.get_distribution(path[step]).distribution.probs[0, STAY].item()

    def teach(steps):
        for step in zip(path[:steps], infos, strict=False):
            made.hesitation.watch(*step)
        made.hesitation.teach(policy, 1.0)

    before = chance(-1)
    teach(13)
    assert chance(-1) == before < 0.3
    for _ in range(12):
        teach(14)
    assert chance(-1) > max(0.8, chance(0))


def test_the_reward_alone_teaches_with_no_hesitation_or_caution():
    made, _ = learner(reward_only=True, death_penalty=5)
    made.curriculum.annealing = 0.1
    assert made.hesitation is None
    assert [made.curriculum.step(np.array([RIGHT]))[1][0] for _ in range(14)][-1] == -5


@pytest.mark.parametrize(("annealing", "death", "stall"), [(1, -2, 0), (0.5, -6, -4)])
def test_deaths_and_stalls_cost_more_as_exploration_falls(annealing, death, stall):
    for action, cost in ((RIGHT, death), (STAY, stall)):
        curriculum, done = learner()[0].curriculum, False
        curriculum.annealing = annealing
        while not done:
            _, (reward,), (done,), _ = curriculum.step(np.array([action]))
        assert reward == cost


def test_pauses_bring_drills_to_a_hazard_in_every_phase_and_none_is_doomed():
    def starts(share):
        halls = []
        tuning = CurriculumSettings(
            true_start_share=0, snapshot_recovery_share=0, pause_share=share, run_up=1
        )
        made, _ = learner(lambda: halls.append(Hall()) or halls[-1], tuning)
        steps = (made.curriculum.step(np.array([RIGHT])) for _ in range(2000))
        return [halls[0].state for _, _, (done,), _ in steps if done]

    def phases(states):
        return {(state.time - state.x // 2) % 32 for state in states}

    paused = starts(0.5)
    assert len(phases(starts(0))) == 1 and len(phases(paused)) > 16
    assert all(abs(state.x - LASER) > 2 or state.time % 32 >= 26 for state in paused)


def test_a_pause_at_a_respawn_leaves_the_game_where_it_was():
    halls = []
    tuning = CurriculumSettings(snapshot_recovery_share=1, recovery_pause_share=1)
    made, _ = learner(lambda: halls.append(Hall()) or halls[-1], tuning)
    for _ in range(14):
        made.curriculum.step(np.array([RIGHT]))
    assert (halls[0].state.time, halls[0].state.lives) == (14, 2)
