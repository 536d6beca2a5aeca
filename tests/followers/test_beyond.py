from dataclasses import replace

import numpy as np
import pytest
from hall import LEVER, RIGHT, USE, Hall, RedFinder

import playalong as pa
from playalong.agents.run import RunRecord
from playalong.core.budget import Budget
from playalong.followers.beyond import _Explorer
from playalong.workflows.beyond import extended
from playalong.workflows.given import Planned
from playalong.workflows.inputs import Inputs

pytestmark = pytest.mark.expensive


def short_route():
    hall = Hall()
    frames = [hall.reset()[0], *(hall.step(a)[0] for a in [RIGHT] * 7 + [USE] + [RIGHT] * 5)]
    short = pa.Route.from_video(np.array(frames), RedFinder())
    return replace(short, source=replace(short.source, minutes=2))


def test_exploring_extends_a_route_past_the_laser_to_points_that_the_video_lacks():
    short = short_route()
    longer, found = extended(Planned(short), Inputs.checked(short, Hall), Budget(steps=6000), 1)
    assert (longer.source.beyond.video_score, longer.source.beyond.score) == (0, 50)
    assert 2 <= longer.source.minutes < 5
    assert short.course.positions[:, 0].max() < LEVER - 10 < longer.course.positions[:, 0].max()
    time_steps = list(pa.Game(Hall()).replay(found.actions, 0))
    assert sum(time_step.reward for time_step in time_steps) == 50 and time_steps[-1].lives == 3


def test_exploring_goes_on_from_a_demonstration_that_acts_between_steps(demo_route):
    route, frames = pa.Route.load(demo_route), np.repeat(pa.demo_actions(), 4).tolist()
    found = pa.Demonstration(frames, is_finer=True, cursors=[len(route)])
    inputs = Inputs.checked(route, "montezuma")
    longer, found = extended(Planned(route, found), inputs, Budget(steps=800), 1)
    assert found.is_finer and longer.source.beyond.video_score == 400 <= longer.source.beyond.score


def test_exploring_that_finds_nothing_keeps_the_route_and_counts_its_minutes():
    short, budget = short_route(), Budget(steps=1)
    budget.charge(60)
    kept, _ = extended(Planned(short), Inputs.checked(short, Hall), budget, 1)
    assert kept.course is short.course and 3 <= kept.source.minutes < 6


def test_exploring_is_refused_with_reward_only():
    with pytest.raises(pa.InputError, match="choose one"):
        pa.AgentSettings(explore=True, reward_only=True)


def test_a_killed_exploration_resumes_from_its_last_round(tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    def counted(self, run, budget):
        if len(rounds) == 7 and is_doomed:
            raise Killed
        rounds.append(run)
        return search(self, run, budget)

    rounds, search, is_doomed = [], _Explorer.search, True
    monkeypatch.setattr(_Explorer, "search", counted)
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 5)
    short_route().save(route := tmp_path / "route")
    options = {"explore": True, "steps": 12_000, "envs": 4, "featurizer": RedFinder}
    options["ignore_audit"] = True  # random play gets through half of so short a hall
    with pytest.raises(Killed):
        pa.imitate(route, Hall, tmp_path / "run", **options)
    saved, is_doomed = RunRecord.load(tmp_path / "run").exploring, False
    result = pa.imitate(route, Hall, tmp_path / "run", **options)
    assert (saved.rounds, len(rounds), rounds[7]) == (7, 8, saved.actions)
    assert result.route["source"]["beyond"]["score"] == saved.score == 50
