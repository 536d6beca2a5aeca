"""What a route is planned from: the videos' frames, a featurizer, and the game left alone."""

import math
import os
from collections.abc import Mapping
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
from playalong.datasets.video.decode import probe, read_frames, source_name
from playalong.featurizers.base import Featurizer
from playalong.featurizers.default import choose_featurizer, fit_chosen
from playalong.featurizers.loading import FeaturizerSource, as_featurizer, needs_fitting
from playalong.games.adapter import Game
from playalong.games.probing import has_momentum, idle_action
from playalong.routes.pace import find_pace, one_frame_a_step, shortest_gap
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
    size = chosen.frame_format
    prepared = [prepared_video(video, game, size, steps_per_frame, settings) for video in videos]
    if chosen.sees_motion:
        chosen = in_step_with([source for _, source in prepared], chosen, needs_fitting(featurizer))
    footage: list[Any] = [frames.view(Video) for frames, _ in prepared]
    for video, (_, source) in zip(footage, prepared, strict=True):
        video.name = source.name
    options = {"seed": fitting.seed, "progress": fitting.progress, "device": fitting.device}
    if needs_fitting(featurizer) and game is None:
        chosen.fit(footage, minutes=fitting.minutes, **options)  # type: ignore[arg-type]
    elif needs_fitting(featurizer) and game is not None:
        budget = Budget(fitting.minutes, math.ceil(fitting.effort * chosen.tuning.default_steps))
        chosen = fit_chosen(chosen, footage, game, budget, **options)
    return chosen, prepared


def in_step_with(sources: list[Source], chosen: Featurizer, may_replace: bool) -> Featurizer:
    """A thinned video shows speed only over whole frames, so the featurizer must span those."""
    usual = max(1, chosen.frame_stack - 1)
    paces = [source.pace.steps_per_picture for source in sources if source.pace]
    gap = shortest_gap(paces, usual)
    if gap == usual:
        return chosen
    if may_replace and "gap" in (settings := chosen.settings()):
        return chosen.with_tuning(chosen.tuning, **{**settings, "gap": gap})
    raise InputError(
        f"{sources[0].name}: shows speed only over {gap} steps, and this featurizer measures it "
        f"over {usual}; use a featurizer that was fitted on this video"
    )


def prepared_video(
    video: Any, game: Game | None, size: FrameFormat, pace: float | None, settings: RouteSettings
) -> tuple[np.ndarray, Source]:
    """The video's frames, registered onto any `game`, and what a route records of their source."""
    if isinstance(video, DrawnVideo):
        frames = spool((prepare_frame(picture, size) for picture in video.pictures()), size)
        return frames, Source.from_json({"name": video.name, "drawn": True, **video.description})
    source = Source(source_name(video))
    if game is None:
        frames = spool((prepare_frame(frame, size) for frame in read_frames(video)), size)
    else:
        how = {"cropped": getattr(video, "crop", None) is not None}
        found = register_video(video, game, size, **how, settings=settings.registration)
        frames, tuned = found.frames, asdict(found.settings)
        source = Source(source.name, found.first_frame, found.stride, found.placement, tuned)
    if pace is not None:
        paced = Pace(pace * source.stride, pace * source.stride)
    elif game is not None and has_momentum(game):
        rate = probe(video).framerate
        paced = find_pace(frames, game, rate and rate / source.stride, settings.pace)
    else:
        return frames, source
    frames = one_frame_a_step(frames, paced.steps_per_frame, source.name)
    paced = replace(paced, steps_per_frame=paced.steps_per_frame / source.stride)
    return frames, replace(source, pace=paced, stride=1 / paced.steps_per_frame)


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
