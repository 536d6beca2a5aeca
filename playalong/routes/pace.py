"""How many of a simulator's steps each frame of a video lasts.

A file's frame rate does not say: recorders write any rate, converters repeat frames, and GIFs drop
them. Physics does say. At the true pace some actions make the simulator show what the video shows,
and at a wrong one things would have to fall too fast or too slowly.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.datasets.spool import spool
from playalong.featurizers.motion.moments import MomentsFeaturizer
from playalong.games.adapter import Game
from playalong.games.probing import idle_action
from playalong.routes.settings import PaceSettings
from playalong.routes.source import Pace

_MOST_STEPS = 200_000  # of a video, once it has a frame for each
_FEWEST_WAYPOINTS = 4
_SAME_START = 0.03  # of the video's spread. If resets differ by less, a few are enough.
_THINNED = 1.5  # steps a frame. Below this, any two steps span a frame.


class _Run(NamedTuple):
    error: float
    seed: int
    actions: tuple[int, ...]


class _Steering:
    """A beam search for actions under which the simulator's things move as the video's do."""

    def __init__(self, frames: np.ndarray, game: Game, settings: PaceSettings) -> None:
        self._game, self._settings = game, settings
        # It leaves out terrain, flames and arrows, which would differ from the video's.
        self._featurizer = MomentsFeaturizer().fit([frames], env=game.env, device="cpu")
        opening = frames[: 2 * settings.waypoints * settings.hold]
        self._video = np.array([self._places(frame) for frame in opening])
        waiting, pairs = (idle_action(game),) * settings.hold, []
        for seed in range(settings.seeds):
            pairs.append([self._after(seed, ()), self._after(seed, waiting)])
            are_alike = np.std(pairs, axis=0).max() < _SAME_START * self._video.std(axis=0).max()
            if len(pairs) == settings.starts and are_alike:
                break
        self._starts, coasted = np.array(pairs).swapaxes(0, 1)
        self._drifts = (coasted - self._starts) / settings.hold

    def _places(self, picture: np.ndarray) -> np.ndarray:
        frame = prepare_frame(picture, self._featurizer.frame_format)
        return self._featurizer.embed(np.array([[frame, frame]]))[0]

    def _after(self, seed: int, actions: tuple[int, ...]) -> np.ndarray:
        """Played from the reset, since steps cost little beside a picture, and need no snapshot."""
        time_step = self._game.reset(seed, draw=False)
        for action in actions:
            if (time_step := self._game.step(action, draw=False)).over:
                break
        return self._places(self._game.picture(time_step.observation))

    def _holds(self, steps: int, count: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
        """Each action held throughout and, with tries to spare, eased off for one step."""
        actions, idle = rng.permutation(self._game.actions).tolist(), idle_action(self._game)
        eased = [(action,) * (steps - 1) + (idle,) for action in actions if action != idle]
        return [*((action,) * steps for action in actions), *eased][:count]

    def error(self, pace: float, limit: float) -> float:
        """The best run's squared error, as a share of the video's own change.

        It is infinity as soon as it is sure to pass `limit`.
        """
        settings, rng = self._settings, np.random.default_rng(0)
        spacing = max(1, round(settings.hold / pace))
        seen = [at for at in range(0, len(self._video), spacing) if self._video[at].any()]
        waypoints = seen[1 : 1 + settings.waypoints]
        whole = float(np.square(self._video[waypoints] - self._video[seen[:1]]).sum())
        if len(waypoints) < _FEWEST_WAYPOINTS or not whole:
            return math.inf
        misses = np.hstack(
            [self._starts + at * pace * self._drifts - self._video[at] for at in seen[:2]]
        )
        seeds = np.square(misses).sum(axis=1).argsort()[: settings.starts].tolist()
        runs = [_Run(0.0, seed, ()) for seed in seeds]
        for number in waypoints:
            steps = round(number * pace) - len(runs[0].actions)
            choices = max(1, round(settings.tries / len(runs)))
            longer = {}
            for run in runs:
                for held in self._holds(steps, choices, rng):
                    actions = run.actions + held
                    miss = self._after(run.seed, actions) - self._video[number]
                    error = run.error + float(miss @ miss)
                    longer[error] = _Run(error, run.seed, actions)
            runs = sorted(longer.values())[: settings.beam]
            if runs[0].error >= limit * whole:
                return math.inf
        return runs[0].error / whole


def find_pace(
    frames: np.ndarray, game: Game, framerate: float | None, settings: PaceSettings = PaceSettings()
) -> Pace:
    """The pace of `frames`, which show the game from its start, in a file of this `framerate`.

    Paces are tried from the smallest, since a gentle player can imitate slow motion, and nothing
    can imitate fast motion.
    """
    in_real_time = game.steps_per_second / framerate if framerate else 1.0
    repeats = _repeats(frames[: settings.opening_frames], in_real_time, settings)
    numbers = [frame_at(at, repeats) for at in range(settings.opening_frames)]
    try:
        steering = _Steering(frames[[at for at in numbers if at < len(frames)]], game, settings)
    except InputError:  # no thing of one colour moves in both the game and the video
        return Pace(1 / repeats, 1.0, False)
    best, least = 1.0, math.inf
    for pace in sorted({*settings.paces, max(1.0, round(in_real_time * repeats, 2))}):
        if least < settings.sure_error or (least < settings.fair_error and pace > 1.5 * best):
            break
        limit = min(settings.most_error, settings.advantage * least)
        if (error := steering.error(pace, limit)) < limit:
            best, least = pace, error
    return Pace(best / repeats, best, least < settings.fair_error)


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
