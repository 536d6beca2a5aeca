"""How many of a simulator's steps each frame of a video lasts.

A file's frame rate does not say: recorders write any rate, converters repeat frames, and GIFs drop
them. Physics does say. At a wrong pace things would have to fall too fast or too slowly, so the
pace is the one at which the simulator finds the video's positions likeliest.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.datasets.spool import spool
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.games.adapter import Game
from playalong.games.filtering import Filter, Readings
from playalong.games.probing import replays_exactly
from playalong.games.snapshots import ReplayedSnapshots
from playalong.routes.settings import PaceSettings
from playalong.routes.source import Pace

_MOST_STEPS = 200_000  # of a video, once it has a frame for each
_THINNED = 1.5  # steps a frame. Below this, any two steps span a frame.


def distinct_pictures(
    frames: np.ndarray, game: Game, framerate: float | None, settings: PaceSettings
) -> tuple[np.ndarray, float]:
    """The frames less those that a converter repeated, and how many showed each picture."""
    in_real_time = game.steps_per_second / framerate if framerate else 1.0
    repeats = _repeats(frames[: settings.opening_frames], in_real_time, settings)
    return one_frame_a_step(frames, 1 / repeats, "the video"), repeats


def find_pace(
    frames: np.ndarray,
    game: Game,
    framerate: float | None,
    reader: StateFeaturizer,
    settings: PaceSettings = PaceSettings(),
    budget: Budget = Budget(),
) -> Pace:
    """The pace of `frames`, which show the game from its start, in a file of this `framerate`."""
    pictures, repeats = distinct_pictures(frames, game, framerate, settings)
    if not (game.can_set_state or game.has_snapshots) and replays_exactly(game):
        game = Game(ReplayedSnapshots(game.env))
    opening = prepare_frames(pictures[: settings.pictures], reader.frame_format)
    readings = reader.read_positions(opening)
    if not (game.can_set_state or game.has_snapshots) or np.isinf(readings.errors).all():
        return Pace(1 / repeats, 1.0, is_measured=False)
    usual = [1.0]
    if framerate:
        usual.append(max(1.0, round(repeats * game.steps_per_second / framerate)))
    with game.undrawn():
        best, misfit = _likeliest(Filter(game, settings.filter), readings, usual, settings, budget)
    if misfit >= settings.fair_misfit and usual.count(1) > 1:
        best = 1.0  # slow motion is only the least bad fit, so the file's own rate stands
    return Pace(best / repeats, best, misfit < settings.fair_misfit)


def _likeliest(
    physics: Filter, readings: Readings, usual: list[float], settings: PaceSettings, budget: Budget
) -> tuple[float, float]:
    """The steps a picture, and the filter's median misfit at that pace."""
    best, misfit, least = 1.0, math.inf, np.full(len(readings.observations), math.inf)
    for pace in dict.fromkeys([*usual, *settings.paces]):
        # Slow motion can explain anything, so a file at the env's own rate is believed if it fits.
        most = 1 if usual.count(1) > 1 else 2 * best
        if pace > most and misfit < settings.fair_misfit and pace not in usual:
            break
        prior = settings.prior * usual.count(pace)
        prior += settings.thinned_prior * (pace >= usual[-1] > settings.thinned)
        totals, misfits = [0.0], []
        for estimate, to_beat in zip(physics.estimates(readings, pace), least, strict=True):
            totals.append(totals[-1] + estimate.surprise - prior)
            misfits.append(estimate.misfit)
            if totals[-1] > to_beat + settings.hopeless or (budget.is_spent() and pace > 1):
                break
        else:
            if totals[-1] < least[-1]:
                best, misfit, least = float(pace), float(np.median(misfits)), np.array(totals[1:])
    return best, misfit


def _repeats(frames: np.ndarray, in_real_time: float, settings: PaceSettings) -> float:
    """The frames that each picture is shown for. It is above 1 if a converter raised the rate."""
    changes = np.array([cv2.absdiff(*pair).mean() for pair in pairwise(frames)])
    if len(changes) < 2 * settings.longest_repeat:
        return 1.0
    span = settings.longest_repeat
    largest = sliding_window_view(np.pad(changes, span), span).max(axis=1)
    around = np.minimum(largest[: len(changes)], largest[span + 1 :])  # before each, and after it
    is_moving = around > settings.moving * around.max()
    news = np.flatnonzero(is_moving & (changes > settings.repeated * around)).tolist()
    gaps = np.array([b - a for a, b in pairwise(news) if is_moving[a:b].all()] or [1])
    measured = float(gaps.mean())
    # A converter repeats evenly. A slow thing, drawn in whole pixels, also pauses, but unevenly.
    if (np.abs(gaps - measured) < 1).mean() < settings.even:
        return 1.0
    if measured < settings.fewest_repeats and abs(measured * in_real_time - 1) > settings.snap:
        return 1.0
    exact = min(round(measured), 1 / in_real_time, key=lambda each: abs(each - measured))
    return max(1.0, exact if abs(exact / measured - 1) < settings.snap else measured)


def frame_at(step: int, frames_a_step: float) -> int:
    """The frame that shows a step. In a thinned video it is the last frame before that step."""
    return math.floor(step * frames_a_step + min(frames_a_step, 1) / 2)


def one_frame_a_step(frames: np.ndarray, pace: float, name: str) -> np.ndarray:
    """`frames`, with some dropped or repeated."""
    if pace == 1:
        return frames
    steps = 1 + round((len(frames) - 1) * pace)
    if steps > _MOST_STEPS:
        raise InputError(f"{name}: at {pace:g} steps a frame, it lasts over {_MOST_STEPS:,} steps")
    size = FrameFormat(frames.shape[2], frames.shape[1], frames.shape[3] == 1)
    numbers = (min(frame_at(step, 1 / pace), len(frames) - 1) for step in range(steps))
    return spool((frames[number] for number in numbers), size)


def interpolated(embeddings: np.ndarray, steps_per_picture: float) -> np.ndarray:
    """A thinned video's embedding at each step, moving steadily from one picture to the next."""
    if steps_per_picture < _THINNED:
        return embeddings
    places = np.arange(len(embeddings)) / steps_per_picture
    before, after = (
        embeddings[np.ceil(rounded * steps_per_picture).astype(int).clip(max=len(embeddings) - 1)]
        for rounded in (np.floor(places), np.floor(places) + 1)
    )
    are_seen = (before.any(axis=1) & after.any(axis=1))[:, None]
    between = before + (places % 1).astype(np.float32)[:, None] * (after - before)
    return np.where(are_seen, between, before)


def shortest_gap(paces: Sequence[float], least: int) -> int:
    """The fewest steps, from `least` on, that span about a whole number of frames at each pace."""
    gap = least
    while any(p >= _THINNED and abs(gap - round(gap / p) * p) >= 0.5 for p in paces):
        gap += 1
    return gap
