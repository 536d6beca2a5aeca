"""Preparing a control task's videos: their camera, their pace, and the network that reads them."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from playalong.core.budget import Budget
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.core.progress import stage
from playalong.datasets.video.decode import probe, read_frames
from playalong.featurizers.state.drawing import Player
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.games.adapter import Game
from playalong.routes.layouts import Resets
from playalong.routes.pace import distinct_pictures, find_pace
from playalong.routes.settings import PaceSettings
from playalong.routes.source import Pace, Source

_THUMBNAIL = FrameFormat(32, 32)
_OWN_CAMERA_LEAD = 0.9  # the env's own camera is kept unless another is clearly nearer
# Shares of the fitting that come before the pace is measured, and after. A rough reader makes a
# thinned video's moves seem small, and so its pace too.
_FIRST_SHARE, _FIRST_SHARE_IF_THINNED, LAST_SHARE = 0.35, 0.9, 0.65
_PACE_SHARE = 0.15  # the most of the fitting's minutes that measuring it may take
_LAYOUT_SEEDS, _NEAREST_CLIPS, _CLIP_FRAMES = 40, 12, 40


def find_camera(video: Any, game: Game, size: FrameFormat) -> str | None:
    """The camera whose picture of a reset is most like the video's first. None is the env's own."""
    first = next(read_frames(video), None)
    if first is None or not game.cameras:
        return None
    errors = {}
    for camera in (None, *game.cameras):
        with game.drawing_with(camera, size):
            drawn = prepare_frame(game.reset(0).picture, _THUMBNAIL)
        error = float(cv2.absdiff(drawn, prepare_frame(first, _THUMBNAIL)).mean())
        errors[camera] = error * (_OWN_CAMERA_LEAD if camera is None else 1)
    return min(errors, key=errors.__getitem__)


@stage("Measuring the video's speed")
def measured_paces(
    videos: Sequence[Any],
    registered: Sequence[tuple[np.ndarray, Source]],
    reader: StateFeaturizer,
    game: Game,
    settings: PaceSettings,
    budget: Budget,
    **options: Any,
) -> list[Pace]:
    """Each video's pace. A `reader` that is not yet fitted gets the first part of the `budget`.

    Files of one frame rate and size are taken to come from one recorder, and to share a pace.
    """
    infos = [probe(video) for video in videos]
    rates = [
        info.framerate and info.framerate / source.stride
        for info, (_, source) in zip(infos, registered, strict=True)
    ]
    if not reader.steps_trained:
        pictures = [
            distinct_pictures(frames, game, rate, settings)[0]
            for (frames, _), rate in zip(registered, rates, strict=True)
        ]
        may_be_thinned = any(rate and rate < 0.9 * game.steps_per_second for rate in rates)
        share = _FIRST_SHARE_IF_THINNED if may_be_thinned else _FIRST_SHARE
        steps = budget.steps and math.ceil(share * budget.steps)
        minutes = budget.minutes and share / (share + LAST_SHARE) * budget.minutes
        reader.fit(pictures, steps, env=game.env, minutes=minutes, **options)
    recorders = [(info.framerate, info.width, info.height) for info in infos]
    paces: dict[Any, Pace] = {}
    for recorder, rate, (frames, _) in zip(recorders, rates, registered, strict=True):
        if recorder not in paces:
            limit = Budget(budget.minutes and _PACE_SHARE * budget.minutes)
            paces[recorder] = find_pace(frames, game, rate, reader, settings, limit)
    return [paces[recorder] for recorder in recorders]


def redraw(states: np.ndarray, reader: StateFeaturizer, game: Game) -> np.ndarray:
    """The simulator's drawing of each state that was read. A distrusted one is left black.

    Where the state cannot be set, it is the nearest frame of the agent's play, or of random play.
    """
    size, observed = reader.frame_format, states[:, : reader.observation_size]
    drawings, weights = np.zeros((len(states), *size.shape), np.uint8), reader.shown / reader.spread
    trusted = np.flatnonzero(~np.isnan(states[:, 0]))
    with game.drawing_with(reader.camera, size):
        if game.can_set_state and len(trusted):
            resets = Resets(game, range(_LAYOUT_SEEDS))
            seed = resets.nearest(observed[trusted[0]], reader.position_weights)[0]
            observation = game.reset(seed).observation  # with the objects where the video has them
            for number in trusted:
                # Some envs move their camera, or a marker, only in a step.
                game.set_state_vector(state := states[number, reader.observation_size :])
                if game.step(game.actions[0], draw=False).over:
                    game.reset(seed, draw=False)
                game.set_state_vector(state)
                drawings[number] = prepare_frame(game.picture(observation), size)
            return drawings
        player = Player(game, size, np.random.default_rng(0))
        clips = [
            player.clip(player.play(policy=reader.policy), 2 * reader.gap, _CLIP_FRAMES)
            for _ in range(_NEAREST_CLIPS)
        ]
    frames, labels = (np.concatenate(parts) for parts in zip(*clips, strict=True))
    for number in trusted:
        misses = (labels[:, : reader.observation_size] - observed[number]) * weights
        drawings[number] = frames[np.square(misses).sum(axis=1).argmin()]
    return drawings
