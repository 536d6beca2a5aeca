"""The compiled, windowed and remembered detector finds what plain torch does."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import playalong as pa
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.featurizers.avatar import locator
from playalong.featurizers.avatar.locator import Hint, Locator
from playalong.featurizers.avatar.task import STRIDE
from playalong.featurizers.avatar.tracking import find_peaks
from playalong.games.adapter import Game
from playalong.rewards.checkpoints import CheckpointReward
from playalong.rewards.trials import run_trial
from playalong.routes.detections import Detector
from playalong.routes.progress import Progress
from playalong.workflows.demo import demo_actions


def torch_scores(featurizer, frames):
    with torch.inference_mode():
        return featurizer.network(torch.from_numpy(frames)).numpy()


class PlainTorch(pa.ControlFeaturizer):
    def spot(self, stacks, near=()):
        cells, scores = find_peaks(torch_scores(self, stacks[:, -1]), 1)
        return np.where(scores > 0, np.hstack([(cells[:, 0] + 0.5) * STRIDE, scores]), np.nan)


def played(actions):
    time_steps = Game(pa.make_game("montezuma", exact=True)).replay(actions, 0)
    return [time_step._replace(picture=time_step.picture.copy()) for time_step in time_steps]


def demo_stacks(size):
    return prepare_frames([time_step.picture for time_step in played(demo_actions())], size)[
        :, None
    ]


@given(st.integers(8, 50), st.integers(8, 50), st.sampled_from([1, 3]), st.integers(1, 20))
def test_the_compiled_scores_are_torchs(width, height, channels, count):
    featurizer, rng = pa.ControlFeaturizer(width, height), np.random.default_rng(width)
    frames = rng.integers(256, size=(count, height, width, channels), dtype=np.uint8)
    in_colour = frames.repeat(3 // channels, axis=3)
    for given_as in (frames, in_colour):
        scores = featurizer._scores(given_as[:, None])
        np.testing.assert_allclose(scores, torch_scores(featurizer, in_colour), atol=1e-4)


def test_a_window_finds_the_place_that_the_whole_frame_does(demo_route):
    featurizer = pa.Route.load(demo_route).featurizer
    stacks = demo_stacks(featurizer.frame_format)
    whole = featurizer.locate(stacks)
    hints = [Hint(x, y, enough=-np.inf) for x, y in whole[:-1]]
    errors = np.abs(featurizer.spot(stacks[1:], hints)[:, :2] - whole[1:]).max(axis=1)
    # A cell beside a window's rim lacks some of its surroundings, so only small moves are exact.
    moves = np.abs(np.diff(whole, axis=0)).max(axis=1)
    assert (moves < 2.5).mean() > 0.6 and errors[moves < 2.5].max() < 0.05
    assert errors[moves < 10].max() < 0.2
    falling_back = featurizer.spot(stacks[1:], [Hint(x, y) for x, y in whole[:-1]])
    np.testing.assert_allclose(falling_back[:, :2], whole[1:], atol=0.2)


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_the_rewards_agree_with_plain_torch_on_whole_frames(demo_route, seed):
    fast, plain = pa.Route.load(demo_route), pa.Route.load(demo_route)
    plain.featurizer.__class__ = PlainTorch
    actions = demo_actions() if seed is None else np.random.default_rng(seed).integers(18, size=300)
    time_steps = played(actions)
    ours, theirs = (run_trial(CheckpointReward(route), time_steps) for route in (fast, plain))
    assert ours.paid == theirs.paid > 0 and ours.frames.keys() == theirs.frames.keys()


def test_remembering_changes_no_answer_and_is_bounded(demo_route, monkeypatch):
    featurizer = pa.Route.load(demo_route).featurizer
    stacks = demo_stacks(featurizer.frame_format)
    first, again = featurizer.locate(stacks), featurizer.locate(stacks)
    monkeypatch.setattr(locator, "_MOST_REMEMBERED", 3)
    forgetful = copy.deepcopy(featurizer)
    one_by_one = np.concatenate([forgetful.locate(stack[None]) for stack in stacks])
    assert np.array_equal(first, again) and np.array_equal(first, one_by_one)
    assert len(forgetful._locator()._known) <= 4


def test_one_grey_channel_is_read_as_three(demo_route):
    route = pa.Route.load(demo_route)
    frames = demo_stacks(FrameFormat(84, 84, grey=True))[:40, 0]
    found = []
    for given_as in (frames, frames.repeat(3, axis=3)):
        episodes = [Progress() for _ in frames]
        Detector(route).read(episodes, given_as)
        found.append([(progress.seen.x, progress.seen.y) for progress in episodes])
    assert np.isfinite(found[0]).mean() > 0.9
    np.testing.assert_allclose(*found, atol=1e-3)


class Spots(pa.ControlFeaturizer):
    """A detector whose score for a cell is half its grey level, less 20."""

    def _locator(self):
        def detector(frames, scales):
            rows, columns = (side // STRIDE for side in frames.shape[1:3])
            return frames[:, ::STRIDE, ::STRIDE, 0][:, :rows, :columns] / 2 - 20

        return Locator(detector, 2)


def places_seen(*shows):
    """Each frame is a list of (x, y, score). Returns the x that is found in each."""
    featurizer, progress, found = Spots(), Progress(), []
    far_off = featurizer.embed_positions(np.array([(5.0, 100), (75, 100)]))
    detector = Detector(pa.Route.from_embeddings(far_off, featurizer))
    for spots in shows:
        frame = np.zeros((105, 80, 1), np.uint8)
        for x, y, score in spots:
            frame[y - 2, x - 2] = 2 * (20 + score)
        detector.read([progress], frame[None])
        detector.follow_avatar(progress)
        found.append(round(progress.seen.x, 2))
    return found


def test_an_enemy_that_was_taken_for_the_avatar_is_let_go():
    enemy, avatar = (70, 82, 3), (10, 30, 8)
    seen = places_seen([enemy], *[[enemy, avatar]] * 9)
    assert seen[0] == 70 and seen[-2:] == [10, 10]


@pytest.mark.parametrize(("gem", "before"), [((6, 34, 2), 8), ((14, 42, 4), 2)])
def test_a_gem_near_the_way_out_is_not_taken_for_the_avatar_in_the_next_room(gem, before):
    assert places_seen([(2, 30, before)], [gem, (78, 30, 8)]) == [2, 78]


def test_a_faint_likeness_far_away_is_not_the_avatar():
    assert np.isnan(places_seen([(10, 30, 8)], [(70, 82, 0.5)])[1])


@pytest.mark.parametrize("gone_for", range(1, 7))
@pytest.mark.parametrize(("back_at", "delay"), [(10, 1), (42, 1), (74, 3)])
def test_an_avatar_that_was_gone_is_soon_found_again(gone_for, back_at, delay):
    walk = [[(x, 30, 8)] for x in range(10, 43, 4)]
    assert places_seen(*walk, *[[]] * gone_for, *[[(back_at, 30, 8)]] * (1 + delay))[-1] == back_at


def test_the_runtime_is_told_not_to_report_before_it_is_imported():
    program = (
        "import os, sys, numpy, playalong;"
        "sys.addaudithook(lambda event, given: event == 'import' and given[0] == 'onnxruntime'"
        " and os.environ['ORT_DISABLE_TELEMETRY'] and not print('silenced'));"
        "playalong.ControlFeaturizer().locate(numpy.zeros((1, 1, 105, 80, 3), 'uint8'))"
    )
    unset = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    done = subprocess.run(
        [sys.executable, "-c", program], env=unset, capture_output=True, text=True
    )
    assert done.stdout.strip() == "silenced", done.stderr
