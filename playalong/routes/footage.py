"""What a route is planned from: the videos' frames, a featurizer, and the game left alone."""

import math
import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame, prepare_frames, to_grey
from playalong.datasets.registration.register import DrawnVideo, register_video
from playalong.datasets.spool import spool
from playalong.datasets.video.array import Video
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import read_frames, source_name
from playalong.featurizers.base import Featurizer
from playalong.featurizers.default import choose_featurizer, fit_chosen
from playalong.featurizers.loading import FeaturizerSource, as_featurizer, needs_fitting
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.games.adapter import Game
from playalong.games.probing import has_momentum, idle_action
from playalong.routes.pace import one_frame_a_step, shortest_gap
from playalong.routes.reading import LAST_SHARE, find_camera, measured_paces
from playalong.routes.settings import PlanningSettings, RouteSettings
from playalong.routes.source import Pace, Source


def listed_videos(given: Any) -> list[Any]:
    """A list of frames is one video."""
    if not (isinstance(given, list | tuple) and given):
        return [given]
    is_video = isinstance(given[0], str | os.PathLike | Clip) or np.ndim(given[0]) == 4
    return list(given) if is_video else [given]


@dataclass(frozen=True)
class Fitting:
    """How a featurizer is fitted, if it needs to be. `effort` scales its play and its training."""

    effort: float
    minutes: float | None
    seed: int
    progress: bool
    device: str
    tuning: Mapping[str, Any]
    """Changes to the featurizer's tuned settings, by their dotted paths."""


def fitted_to(
    videos: list[Any],
    featurizer: FeaturizerSource | None,
    game: Game | None,
    fitting: Fitting,
    steps_per_frame: float | None,
    settings: RouteSettings,
) -> tuple[Featurizer, list[tuple[np.ndarray, Source]]]:
    """The featurizer, fitted if it needs to be, and each video as prepared for it."""
    if featurizer is not None:
        chosen = as_featurizer(featurizer, None if game is None else game.env)
    elif game is not None:
        snapshots = videos[0].snapshots if isinstance(videos[0], DrawnVideo) else None
        chosen = choose_featurizer(game, fitting.effort, snapshots() if snapshots else ())
    else:
        raise InputError(f"{source_name(videos[0])}: a route needs a featurizer or an env")
    if steps_per_frame and game is not None and not has_momentum(game):
        raise InputError(
            f"{game.name}: --steps-per-frame is for control tasks. In this game, a video's speed "
            "makes no difference"
        )
    if fitting.tuning and needs_fitting(featurizer):
        chosen = chosen.retuned(fitting.tuning)
    is_new = needs_fitting(featurizer)
    budget = Budget(fitting.minutes, math.ceil(fitting.effort * chosen.tuning.default_steps))
    options: Any = {"seed": fitting.seed, "progress": fitting.progress, "device": fitting.device}
    if is_new and game is not None and chosen.reader is not None:
        chosen.reader.camera = find_camera(videos[0], game, chosen.frame_format)
    prepared = prepared_videos(videos, game, chosen, steps_per_frame, settings, budget, **options)
    if chosen.sees_motion:
        in_step_with([source for _, source in prepared], chosen, is_new)
    footage: list[Any] = [frames.view(Video) for frames, _ in prepared]
    for video, (_, source) in zip(footage, prepared, strict=True):
        video.name = source.name
    if is_new and game is None:
        chosen.fit(footage, minutes=fitting.minutes, **options)
    elif is_new and game is not None:
        assert budget.steps is not None
        steps = math.ceil(LAST_SHARE * budget.steps) if chosen.steps_trained else budget.steps
        rest = Budget(budget.rest().minutes, steps)
        chosen = fit_chosen(chosen, footage, game, rest, **options)
    return chosen, prepared


def in_step_with(sources: list[Source], chosen: Featurizer, may_change: bool) -> None:
    """A thinned video shows speed only over whole frames, so the featurizer must span those."""
    usual = max(1, chosen.frame_stack - 1)
    paces = [source.pace.steps_per_picture for source in sources if source.pace]
    gap = shortest_gap(paces, usual)
    if gap != usual and not (may_change and "gap" in chosen.settings()):
        raise InputError(
            f"{sources[0].name}: shows speed only over {gap} steps, and this featurizer measures "
            f"it over {usual}; use a featurizer that was fitted on this video"
        )
    if gap != usual:
        chosen.frame_stack = gap + 1


def prepared_videos(
    videos: list[Any],
    game: Game | None,
    featurizer: Featurizer,
    pace: float | None,
    settings: RouteSettings,
    budget: Budget = Budget(),
    **options: Any,
) -> list[tuple[np.ndarray, Source]]:
    """Each video's frames, registered onto any `game`, and what a route records of their source.

    In a control task there is then one frame for each step. Measuring that pace takes a state
    featurizer. If `featurizer` is one that has yet to be fitted, that begins, within the `budget`.
    """
    reader = featurizer.reader
    size = featurizer.frame_format
    camera = None if reader is None else reader.camera
    with nullcontext() if game is None else game.drawing_with(camera, size):
        registered = [_registered(video, game, size, settings) for video in videos]
    if isinstance(videos[0], DrawnVideo):
        return registered
    if pace is not None:
        paces = [Pace(pace * source.stride, pace * source.stride) for _, source in registered]
    elif game is not None and has_momentum(game):
        if reader is None:
            reader = StateFeaturizer.for_game(game.env)
            reader.camera = find_camera(videos[0], game, reader.frame_format)
            budget = Budget(budget.minutes, reader.tuning.default_steps)
        paces = measured_paces(videos, registered, reader, game, settings.pace, budget, **options)
    else:
        return registered
    return [_paced(*each, pace) for each, pace in zip(registered, paces, strict=True)]


def _registered(
    video: Any, game: Game | None, size: FrameFormat, settings: RouteSettings
) -> tuple[np.ndarray, Source]:
    if isinstance(video, DrawnVideo):
        frames = spool((prepare_frame(picture, size) for picture in video.pictures()), size)
        return frames, Source.from_json({"name": video.name, "drawn": True, **video.description})
    name = source_name(video)
    if game is None:
        return spool((prepare_frame(f, size) for f in read_frames(video)), size), Source(name)
    how = {"cropped": getattr(video, "crop", None) is not None}
    found = register_video(video, game, size, **how, settings=settings.registration)
    tuned = asdict(found.settings)
    return found.frames, Source(name, found.first_frame, found.stride, found.placement, tuned)


def _paced(frames: np.ndarray, source: Source, pace: Pace) -> tuple[np.ndarray, Source]:
    frames = one_frame_a_step(frames, pace.steps_per_frame, source.name)
    pace = replace(pace, steps_per_frame=pace.steps_per_frame / source.stride)
    return frames, replace(source, pace=pace, stride=1 / pace.steps_per_frame)


def view_while_idle(
    game: Game, size: FrameFormat, settings: PlanningSettings, seed: int
) -> np.ndarray:
    actions = [idle_action(game)] * settings.idle_steps
    frames = [
        to_grey(prepare_frames([time_step.picture], size))[0]
        for episode in range(settings.idle_episodes)
        for time_step in game.replay(actions, None if episode else seed)
    ]
    return np.median(frames, axis=0).astype(np.uint8)
