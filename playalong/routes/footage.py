"""What a route is planned from: the videos' frames, a featurizer, and the game left alone."""

import math
import os
from typing import Any

import numpy as np

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame, prepare_frames, to_grey
from playalong.datasets.registration.register import DrawnVideo, register_video, spool
from playalong.datasets.video.array import Video
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import read_frames, source_name
from playalong.featurizers.base import Featurizer
from playalong.featurizers.default import choose_featurizer, fit_chosen
from playalong.featurizers.loading import FeaturizerSource, as_featurizer, needs_fitting
from playalong.games.adapter import Game
from playalong.games.probing import idle_action
from playalong.routes.settings import PlanningSettings


def listed_videos(given: Any) -> list[Any]:
    """A list of frames is one video."""
    if not (isinstance(given, list | tuple) and given):
        return [given]
    is_video = isinstance(given[0], str | os.PathLike | Clip) or np.ndim(given[0]) == 4
    return list(given) if is_video else [given]


def fitted_to(
    videos: list[Any],
    featurizer: FeaturizerSource | None,
    game: Game | None,
    effort: float,
    minutes: float | None,
    seed: int,
    progress: bool,
) -> tuple[Featurizer, list[tuple[np.ndarray, dict]]]:
    """The featurizer, fitted if it needs to be, and each video as prepared for it."""
    if featurizer is not None:
        chosen = as_featurizer(featurizer, None if game is None else game.env)
    elif game is not None:
        snapshots = videos[0].snapshots if isinstance(videos[0], DrawnVideo) else None
        chosen = choose_featurizer(game, effort, snapshots() if snapshots else ())
    else:
        raise InputError(f"{source_name(videos[0])}: a route needs a featurizer or an env")
    prepared = [_prepared(video, game, chosen.frame_format) for video in videos]
    footage: list[Any] = [frames.view(Video) for frames, _ in prepared]
    for video, (_, source) in zip(footage, prepared, strict=True):
        video.name = source["name"]
    if needs_fitting(featurizer) and game is None:
        chosen.fit(footage, minutes=minutes, seed=seed, progress=progress)
    elif needs_fitting(featurizer) and game is not None:
        budget = Budget(minutes, math.ceil(effort * chosen.default_steps))
        chosen = fit_chosen(chosen, footage, game, budget, seed, progress)
    return chosen, prepared


def _prepared(video: Any, game: Game | None, size: FrameFormat) -> tuple[np.ndarray, dict]:
    """Its frames, registered onto any `game`, and what a route records of their source."""
    if isinstance(video, DrawnVideo):
        frames = spool((prepare_frame(picture, size) for picture in video.pictures()), size)
        return frames, {"name": video.name, **video.description}
    source = {"name": source_name(video)}
    if game is None:
        return spool((prepare_frame(frame, size) for frame in read_frames(video)), size), source
    cropped = getattr(video, "crop", None) is not None
    registered = register_video(video, game, size, cropped=cropped)
    return registered.frames, {**source, **registered.description}


def view_while_idle(
    game: Game, size: FrameFormat, settings: PlanningSettings, seed: int
) -> np.ndarray:
    actions = [idle_action(game)] * settings.idle_steps
    frames = [
        to_grey(prepare_frames([moment.picture], size))[0]
        for episode in range(settings.idle_episodes)
        for moment in game.replay(actions, None if episode else seed)
    ]
    return np.median(frames, axis=0).astype(np.uint8)
