"""The exact decoder's parts, each alone: moves, novelty, the tree and the schedule."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playalong.followers.render.exact.moves import Move, Moves
from playalong.followers.render.exact.novelty import Fleeting, Novelty, Seen
from playalong.followers.render.exact.schedule import Schedule
from playalong.followers.render.exact.tree import Node, Tree
from playalong.followers.render.optics.camera import Camera
from playalong.followers.render.optics.noise import Noise
from playalong.followers.render.settings import RenderSettings
from playalong.followers.render.take import Trail

NOOP, FIRE, LEFT, RIGHT, LEFT_FIRE = range(5)
BUTTONS = [frozenset(keys.split()) for keys in ("NOOP", "FIRE", "LEFT", "RIGHT", "LEFT FIRE")]
SETTINGS = RenderSettings()


def moves():
    return Moves(Camera((4,), 4), BUTTONS, waits=False)


def frames_of(move):
    return (move.first,) * move.offset + (move.action,) * (4 - move.offset)


def node(parent, key, mismatch=0.0, action=NOOP):
    trail = Trail(parent and parent.trail, bytes([action] * 4))
    made = Node(parent, Move(action, 0, action), trail, None, key, key, None, action, mismatch)
    made.debt = mismatch
    return made


def grown(mismatches, settings=SETTINGS):
    """A tree with one state for each frame, all on the chosen path."""
    tree, last = Tree(moves(), settings), None
    for number, mismatch in enumerate(mismatches):
        tree.open(number, None, 1.0)
        tree.admit(number, last := node(last, number, mismatch))
        tree.choose(last)
    return tree


@pytest.mark.parametrize("held", range(5))
def test_holding_on_comes_first_and_every_single_change_is_offered(held):
    ranked = [move for _, move in moves().after(held)]
    assert ranked[0] == Move(held, 0, held)
    changes = {(held,) * at + (action,) * (4 - at) for action in range(5) for at in range(4)}
    assert changes <= set(map(frames_of, ranked))


def test_a_players_habit_moves_up_the_ranking():
    learning, habit = moves(), Move(LEFT, 2, LEFT_FIRE)
    before = [move for _, move in learning.after(LEFT)].index(habit)
    for _ in range(64):
        learning.learn(LEFT, habit)
    assert [move for _, move in learning.after(LEFT)].index(habit) <= 1 < before


def test_edits_of_a_move_differ_by_few_buttons_first():
    ranked = [move.action for _, move in moves().like(NOOP, Move(LEFT, 0, LEFT))]
    assert ranked[0] == LEFT and ranked.index(LEFT_FIRE) < ranked.index(RIGHT)


def test_a_state_is_new_only_if_it_has_a_new_byte():
    seen, fleeting = Seen(), Fleeting(2)
    found = [seen.add(bytes(state), fleeting) for state in ((0, 0), (1, 0), (0, 1), (1, 1), (1, 0))]
    assert found == [Novelty.NEW] * 3 + [Novelty.STALE, Novelty.TWIN]


@pytest.mark.parametrize(("merged", "novelty"), [(True, Novelty.TWIN), (False, Novelty.NEW)])
def test_a_byte_stops_counting_once_its_differences_come_to_nothing(merged, novelty):
    seen, fleeting = Seen(), Fleeting(2)
    for _ in range(20):
        fleeting.learn(bytes((0, 0)), bytes((0, 9)), merged)
    seen.add(bytes((5, 0)), fleeting)
    assert seen.add(bytes((5, 7)), fleeting) is novelty


def test_matching_a_frame_that_was_passed_unmatched_cuts_the_tree_back_to_it():
    tree = grown([0, 0, 100 * SETTINGS.shown_mismatch, 0, 0])
    tree.admit(3, node(tree.layers[2].chosen, key=30))
    assert tree.mended is None
    tree.admit(2, better := node(tree.layers[1].chosen, key=20, action=LEFT))
    assert tree.mended == 2
    tree.cut_back(2)
    assert sorted(tree.layers) == [0, 1, 2] and tree.layers[2].best is better
    assert better.trail.unwound() == [bytes(4), bytes(4), bytes([LEFT] * 4)]


@given(st.integers(1, 30))
def test_the_window_bounds_the_states_kept_but_not_the_actions(frames):
    tree = grown([0] * frames, RenderSettings(window=5))
    last, ancestors = tree.layers[tree.frontier].chosen, 0
    assert len(last.trail.unwound()) == frames
    while last := last.parent:
        ancestors += 1
    assert ancestors + 1 == len(tree.layers) == min(frames, 6)


def test_a_repair_spends_most_near_the_mismatch_and_some_far_back():
    tree, spent = grown([0] * 80), Counter()
    schedule = Schedule(tree, 4, 0, SETTINGS)
    for _ in range(3000):
        spent[number := schedule.next_layer()] += 1
        schedule.charge(number, 4)
    assert spent[78] > 3 * sum(spent[at] for at in range(20)) / 20 > 0


def test_the_tolerance_follows_noise_and_ignores_a_wrong_sprite():
    lens = SimpleNamespace(exact=False, first_noise=0)
    noisy, wrong = Noise(lens, SETTINGS), Noise(lens, SETTINGS)
    first, sprite = wrong.tolerance, np.zeros((40, 40), np.uint8)
    sprite[10:14, 10:14] = 255
    for _ in range(SETTINGS.noise_pictures):
        noisy.add(np.full((40, 40), int(first) + 3, np.uint8))
        wrong.add(sprite)
    assert (noisy.tolerance, wrong.tolerance) == (int(first) + 3, first)
