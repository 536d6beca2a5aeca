"""How many of a simulator's steps each frame of a video lasts.

A file's frame rate does not say: recorders write any rate, converters repeat frames, and GIFs drop
them. Physics does say. At the true pace some actions make the simulator show what the video shows,
and at a wrong one things would have to fall too fast or too slowly.
"""

import math
from collections.abc import Sequence
from itertools import islice, pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frames
from playalong.datasets.spool import spool
from playalong.featurizers.state.drawing import Player
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.games.adapter import Game
from playalong.games.probing import replays_exactly
from playalong.games.snapshots import ReplayedSnapshots
from playalong.games.states import flat_state
from playalong.games.steering import Steering, Targets, likely_seeds
from playalong.routes.settings import PaceSettings
from playalong.routes.source import Pace

_MOST_STEPS = 200_000  # of a video, once it has a frame for each
_FEWEST_PICTURES, _LIKELY_SEEDS = 4, 12
_THINNED = 1.5  # steps a frame. Below this, any two steps span a frame.


class _Opening:
    """The positions in a video's first pictures, and how well the simulator can repeat them."""

    def __init__(
        self, pictures: np.ndarray, game: Game, reader: StateFeaturizer, settings: PaceSettings
    ) -> None:
        self._game, self._settings = game, settings
        self._hold = min(settings.hold, reader.hold)
        self._seeds = list(range(settings.seeds))
        frames = prepare_frames(pictures, reader.frame_format)
        self._states = reader.read_alone(frames)[:, : reader.observation_size]
        unit = np.hypot(
            self._states.std(axis=0), settings.error_weight * reader.statistic("error_alone")
        )
        self._weights = reader.positions / unit / math.sqrt(max(1, reader.positions.sum()))

    def least_pace(self) -> float:
        """The fewest steps in which vigorous random play moves as far as between two pictures."""
        settings, player = (
            self._settings,
            Player(self._game, FrameFormat(1, 1), np.random.default_rng(0)),
        )
        # Only from the start, since a skilled player later builds up more speed than play does.
        moves = settings.opening_moves
        longest = 1 + moves * round(max(settings.paces))
        episodes = [
            np.array([flat_state(step.observation) for step in islice(player.play(), longest)])
            for _ in range(settings.seeds)
        ]

        def changes(states: np.ndarray, lag: int) -> np.ndarray:
            moved = np.diff(states[::lag][: moves + 1], axis=0)
            return np.linalg.norm(moved * self._weights, axis=1)

        usual = np.median(changes(self._states, 1)) if len(self._states) > 1 else 0
        for pace in settings.paces:
            played = np.concatenate([[0], *(changes(each, round(pace)) for each in episodes)])
            if np.quantile(played, settings.vigorous) >= usual:
                return pace
        return 1.0  # play never moves so far, so the positions are misread

    def error(self, pace: float, limit: float, budget: Budget) -> float:
        """The mean distance at which it is followed, as a share of the video's own change.

        It is infinity as soon as it is sure to pass `limit`.
        """
        settings = self._settings
        count = min(len(self._states), max(settings.pictures, round(settings.steps / pace)))
        steps = np.round(np.arange(count) * pace).astype(int)
        targets = Targets(np.full((steps[-1] + 1, len(self._weights)), np.nan), self._weights)
        targets.states[steps] = self._states[:count]
        whole = sum(targets.distance(0, state) for state in self._states[:count])
        if count < _FEWEST_PICTURES or not whole:
            return math.inf
        hold = max(self._hold, round(pace / 2))
        steering = Steering(self._game, targets, hold, settings.steering)
        # The first pace finds the resets that begin in the right place, and only those are kept.
        self._seeds = likely_seeds(self._game, targets, self._seeds, hold)[:_LIKELY_SEEDS]
        total, reached = 0.0, 0
        for move in steering.moves(steering.start(self._seeds[0])):
            total, reached = total + float(np.nansum(move.distances)), move.steps
            if total >= limit * whole or budget.is_spent():
                return math.inf
        return total / whole + float(np.mean(steps > reached))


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
    """The pace of `frames`, which show the game from its start, in a file of this `framerate`.

    Paces are tried from the smallest, since a gentle player can imitate slow motion, and nothing
    can imitate fast motion.
    """
    pictures, repeats = distinct_pictures(frames, game, framerate, settings)
    if not game.has_snapshots:
        game = Game(ReplayedSnapshots(game.env)) if replays_exactly(game) else game
    opening = _Opening(pictures[: settings.steps], game, reader, settings)
    in_real_time = repeats * game.steps_per_second / framerate if framerate else 1.0
    # Slow motion is easier to follow, so a video that seems to show every step needs strong proof.
    quickest = opening.least_pace()
    is_likely_whole = quickest == 1 and round(in_real_time) <= 1
    best, least = 1.0, math.inf
    paces = sorted({*settings.paces, max(1.0, round(in_real_time, 2))})
    for pace in paces if game.has_snapshots else ():
        if least < settings.sure_error or (least < math.inf and pace > 2 * best):
            break
        needed = settings.sure_error if is_likely_whole and pace > 1 else settings.fair_error
        limit = min(needed, settings.advantage * least)
        with game.undrawn():
            error = opening.error(pace, limit, budget)
        if error < limit:
            best, least = pace, error
    if not (is_measured := least < settings.fair_error):
        best = _guessed(quickest, in_real_time, settings)
    return Pace(best / repeats, best, is_measured)


def _guessed(least: float, in_real_time: float, settings: PaceSettings) -> float:
    """A video that is too fast to show every step was most likely thinned to real time."""
    if least <= 2:  # which a slight misreading gives
        return 1.0
    is_plausible = least <= in_real_time <= settings.most_slowness * least
    return float(round(in_real_time)) if is_plausible else least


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
