"""The search, in a small hall where the right run is known."""

import multiprocessing
import threading

import numpy as np
import pytest
from hall import END, USE, Hall, hall_route
from hypothesis import given
from hypothesis import strategies as st
from runs import trial

import playalong as pa
from playalong.core.budget import Budget
from playalong.followers.explore.archive import RouteArchive
from playalong.followers.explore.follower import explore
from playalong.followers.explore.go_explore import GoExplore
from playalong.followers.explore.settings import ArchiveSettings, SearchSettings
from playalong.games.archive import Cell
from playalong.games.maker import GameMaker
from playalong.routes.progress import Progress
from playalong.routes.refinement import refine

ROUTE, USUAL = hall_route(), SearchSettings()
IMPATIENT = SearchSettings(skips_further=(200, 400), waives_again=500, waives=1500, goes_back=2000)


def task_for(game, steps=None, **options):
    return pa.FollowTask(
        GameMaker(game), pa.CheckpointReward(ROUTE), Budget(steps=steps), **options
    )


def searched(game, steps=20_000, settings=USUAL, **options):
    search = GoExplore(task_for(game, **options), pa.Game(game), settings)
    search.run(lambda: search.steps > steps)
    return search


def refined(game, steps, settings=USUAL):
    return explore(task_for(game, steps, is_for_a_route=True), settings)


def outcome(game, actions):
    game.reset()
    for action in actions:
        game.step(action)
    return game.unwrapped.state


@pytest.mark.parametrize("workers", [1, 2])
def test_it_takes_the_key_waits_for_the_laser_and_pulls_the_hidden_lever(workers):
    runs = [searched(Hall(), workers=workers).run_so_far[0] for _ in range(2)]
    state = outcome(Hall(), runs[0])
    assert state.has_key and state.pulled and state.lives == 3 and state.x > END - 10
    assert runs[0] == runs[1] and not multiprocessing.active_children()


def test_a_change_in_the_score_line_is_required_only_once_a_search_has_made_it():
    (lever,) = ROUTE.course.unproven
    assert len(ROUTE.course.gates) == 1 and lever not in ROUTE.course.gates
    route = (found := refined(Hall(), 20_000)).route
    assert len(route.course.gates) == 2 and not len(route.course.unproven)
    actions = found.actions
    assert trial(route, Hall(), actions).reached == len(route)
    assert trial(route, Hall(lever_shows=False), actions).reached <= max(route.course.gates)


def test_a_key_that_vanishes_far_from_the_avatar_does_not_count():
    class KeyGoneElsewhere(Hall):
        def step(self, action):
            self.state = self.state._replace(has_key=self.state.x > 40)
            return super().step(action)

    search = searched(KeyGoneElsewhere(key_works=False), steps=6000)
    assert search.best.progress.cursor <= min(ROUTE.course.gates)


def test_the_games_score_changes_nothing_unless_it_is_asked_for():
    class PaysForUse(Hall):
        def step(self, action):
            frame, _, *rest = super().step(action)
            return frame, action == USE, *rest

    assert searched(Hall()).run_so_far == searched(PaysForUse()).run_so_far
    assert searched(Hall()).run_so_far != searched(PaysForUse(), by_score=True).run_so_far
    for by_score, (least, most) in ((False, (0.4, 0.6)), (True, (0.9, 1))):
        archive = RouteArchive(np.random.default_rng(0), by_score, ArchiveSettings())
        for score in (0, 1):
            archive.add(Cell(None, Progress(), None, score=score, key=(score,)))
        assert least < np.mean([archive.start(2).score for _ in range(300)]) < most


def test_a_change_that_cannot_be_made_is_waived_and_leaves_the_route():
    route = (found := refined(Hall(key_works=False), 40_000, IMPATIENT)).route
    assert found.reached == len(route)
    assert min(ROUTE.course.gates) not in route.course.gates


def test_a_waived_key_stays_on_the_route_if_the_search_then_gets_nowhere():
    route = (found := refined(Hall(wall=32, key_works=False), 5000, IMPATIENT)).route
    assert list(route.course.gates) == list(ROUTE.course.gates)
    assert found.reached <= min(ROUTE.course.gates)


def test_at_a_dead_end_it_goes_back_keeps_its_best_run_and_says_why():
    search = searched(Hall(wall=30), 8000, IMPATIENT)
    assert search.retreats and search.why_it_stopped()[0] == "dead end"
    assert outcome(Hall(wall=30), search.run_so_far[0]).has_key


def test_giving_way_does_not_hide_a_stall():
    search = GoExplore(task_for(Hall(wall=12)), pa.Game(Hall(wall=12)), IMPATIENT)
    search.run(lambda: search.steps > 1000 and search.stalled_steps == 0)
    assert search.why_it_stopped()[0] != "budget"


def test_a_last_checkpoint_that_cannot_be_reached_is_dropped():
    route = (found := refined(Hall(wall=66), 40_000, IMPATIENT)).route
    assert len(ROUTE) - 3 <= len(route) == found.reached < len(ROUTE)
    assert found.steps < 20_000


def test_snapshots_that_cannot_be_pickled_get_one_worker():
    class Locks(Hall):
        def clone_state(self):
            return self.state, threading.Lock()

        def restore_state(self, state):
            self.state = state[0]

    with pytest.warns(UserWarning, match="one worker"):
        search = searched(Locks(), workers=2)
    assert search.finished and search.workers == 1


def test_the_archive_is_bounded():
    rng = np.random.default_rng(0)
    archive = RouteArchive(rng, False, ArchiveSettings())
    for number in range(20_000):
        archive.add(Cell(None, Progress(number // 200), None, key=(number,)))
    assert len(archive) == 40 * 80 and archive.frontier == 99


@given(st.lists(st.integers(0, 7), max_size=8), st.integers(1, 4))
def test_a_refined_course_never_asks_the_run_to_leap(strides, look_ahead):
    course = ROUTE.course
    cursors = np.minimum(np.cumsum(strides, dtype=int), len(course)).tolist()
    route, marks = refine(course, look_ahead, cursors, [], set(course.change_checkpoints.tolist()))
    assert (np.diff([0, *marks]) <= look_ahead).all()
    for before, after in zip(cursors, marks, strict=True):
        assert not before or route.frame_numbers[after - 1] == course.frame_numbers[before - 1]
