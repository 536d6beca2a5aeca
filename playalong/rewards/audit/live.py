"""Comparing the live game with the video. If they embed differently, nothing can be earned."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from playalong.core.frames import FrameFormat, prepare_frames, to_grey
from playalong.datasets.video.decode import read_frames
from playalong.datasets.video.encode import write_video
from playalong.demos.demonstration import Demonstration
from playalong.games.adapter import Game
from playalong.games.probing import idle_action, starts_anywhere
from playalong.perception.events import completeness
from playalong.rewards.audit.findings import Audit
from playalong.routes.checkpoints import centred
from playalong.routes.route import Route

_WAITED_RESETS = 3  # after which the game is also left to run, in case the video begins a bit late
_THUMBNAIL, _MOST_SAMPLES = FrameFormat(32, 32, grey=True), 100
_OTHER_GREY = 32  # levels that neither compression nor another palette accounts for


def embedded(route: Route, pictures: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    return centred(route.featurizer.featurize(pictures), route.course.mean)


def _closely_alike(route: Route, audit: Audit) -> float:
    return 1 - audit.settings.close * (1 - route.rule.threshold)


class _Opening:
    """The video up to its first checkpoint."""

    def __init__(self, route: Route, audit: Audit) -> None:
        self._route, self._settings, course = route, audit.settings, route.course
        self.padded = route.featurizer.frame_stack - 1
        """The first frames, whose stacks are padded, and so seem to stand still."""
        self._embeddings, self._places = course.origin[None], course.positions[:1]
        self._frames = None
        if route.frames is not None:
            self._frames = frames = route.frames[: max(course.frame_numbers[0], self.padded) + 1]
            self._embeddings = embedded(route, frames)[min(self.padded, len(frames) - 1) :]
            if route.avatar is not None:
                self._places = np.vstack([route.avatar.track(frames), self._places])
        # With no search to bridge a gap, and speed to match as well, the start must be close.
        self._alike = _closely_alike(route, audit) if self.padded else route.rule.threshold
        size = math.nan if route.avatar is None else route.avatar.avatar_size.max()
        self._reach = audit.settings.opening_distance * size

    def is_shown_by(self, pictures: Sequence[np.ndarray]) -> bool | None:
        """Whether any of a game's first pictures is like it. None if they show nothing."""
        route = self._route
        frames = prepare_frames(pictures, route.featurizer.frame_format)
        if route.avatar is None:
            embeddings = embedded(route, frames)
            is_seen = embeddings.any(axis=1)
            is_near = (embeddings @ self._embeddings.T > self._alike).any(axis=1)
            is_near[: self.padded] = False
        else:
            places = route.avatar.spot(frames[:, None])[:, None, :2]
            is_seen = ~np.isnan(places[:, 0, 0])
            is_near = (np.linalg.norm(places - self._places, axis=2) < self._reach).any(axis=1)
        return bool((is_near & self.is_its_level(frames)).any()) if is_seen.any() else None

    def is_its_level(self, frames: np.ndarray) -> np.ndarray:
        """For each live frame, whether it has the video's scenery and the things that it takes."""
        route, greys = self._route, to_grey(frames)
        is_same = np.ones(len(frames), bool)
        if (rooms := route.rooms) is not None:
            visits = range(route.course.visits[0] + 1)
            is_same &= [any(rooms.shows(at, grey) for at in visits) for grey in greys]
        if self._frames is None or route.featurizer.sees_motion:
            return is_same
        if route.avatar is None:
            return is_same & self._has_its_scenery(frames)
        first, shown = to_grey(self._frames[:1]).ravel(), route.settings.changes.shown
        for gate, (pixels, *levels) in route.course.gates.items():
            is_there = completeness(first[pixels], *levels) < 1 - shown
            if gate < route.course.first_room and is_there:
                is_same &= [completeness(grey.ravel()[pixels], *levels) <= shown for grey in greys]
        return is_same

    @cached_property
    def _scenery(self) -> tuple[np.ndarray, np.ndarray]:
        """Thumbnails of the opening, and which of their pixels ever change in the video."""
        video = self._route.frames
        assert video is not None and self._frames is not None
        samples = _thumbnails(video[:: 1 + len(video) // _MOST_SAMPLES])
        return _thumbnails(self._frames[:_MOST_SAMPLES]), np.ptp(samples, axis=0) > _OTHER_GREY

    def _has_its_scenery(self, frames: np.ndarray) -> np.ndarray:
        """Pixels that never change in the video are left out, since they may be a watermark."""
        opening, changes = self._scenery
        differs = np.abs(_thumbnails(frames)[:, None] - opening) > _OTHER_GREY
        return (differs & changes).mean(axis=2).min(axis=1) < self._settings.other_scenery


def _thumbnails(frames: np.ndarray) -> np.ndarray:
    return prepare_frames(frames, _THUMBNAIL).reshape(len(frames), -1).astype(int)


def check_start(
    audit: Audit, route: Route, game: Game, seed: int, demonstration: Demonstration | None
) -> int:
    """A reset must embed near the video's start. Returns a seed whose reset does."""
    settings, opening, idle = audit.settings, _Opening(route, audit), idle_action(game)
    if demonstration and demonstration.verdict and demonstration.verdict.starts_mid_game:
        audit.problems.append(
            "The clip starts mid-play: its first score line is not the game's. Use a recording "
            "that includes the start, or join it onto one with `follow --after`."
        )
        return seed
    tried: dict[bytes, bool | None] = {}
    for number in range(settings.resets):
        waiting = [idle] * (opening.padded + settings.opening_steps * (number < _WAITED_RESETS))
        pictures = [time_step.picture.copy() for time_step in game.replay(waiting, seed + number)]
        if (key := pictures[0].tobytes()) not in tried or waiting:
            tried[key] = opening.is_shown_by(pictures)
        if tried[key]:
            return seed + number
    if demonstration is not None and any((demonstration.cursors or ())[: settings.opening_steps]):
        time_steps = game.replay([idle] * settings.opening_steps, seed)
        waited = [time_step.picture.copy() for time_step in time_steps]
        if opening.is_its_level(prepare_frames(waited, route.featurizer.frame_format)).any():
            return seed  # the video begins only a few steps late
    if route.avatar is not None and set(tried.values()) == {None}:
        audit.notes.append("The avatar is not seen after a reset, so the starts were not compared.")
    elif starts_anywhere(game):
        audit.notes.append("Resets start anywhere, so the agent must find its way to the route.")
    else:
        audit.problems.append(
            "No reset of the env embeds near the video's start. The clip starts mid-play, or is "
            "of another level or camera, or the featurizer sees the two differently. Use a "
            "recording of this env from its start."
        )
    return seed


def check_attention(audit: Audit, route: Route) -> None:
    """In a control task the background is no measure of progress: the body's motion is the task."""
    if route.featurizer.embeds_background:
        audit.problems.append(
            f"The {route.featurizer.method} featurizer embeds the floor and the background, and "
            "this task is about a body's motion. Choose another --featurizer."
        )


def check_pictures(
    audit: Audit, route: Route, pictures: list[np.ndarray], is_still: bool, is_earned: bool
) -> None:
    """`pictures` are those of random play.

    `is_still` says that no run changed the picture, and `is_earned` that a demonstration has passed
    the checkpoints live.
    """
    settings = audit.settings
    if is_still:
        audit.problems.append(
            "The env's picture is frozen: no action changes it. Check what the env renders."
        )
        return
    with TemporaryDirectory() as folder:
        write_video(Path(folder, "a.mp4"), pictures, 15, quality=settings.compressed_quality)
        height, width = pictures[0].shape[:2]
        copies = [frame[:height, :width] for frame in read_frames(Path(folder, "a.mp4"))]
    live, compressed = embedded(route, pictures), embedded(route, copies)
    is_seen = live.any(axis=1) | compressed.any(axis=1)
    # An avatar's embedding is made sharp on purpose, and a pixel's error already shows in it.
    alike = _closely_alike(route, audit) if route.avatar is None else route.rule.threshold
    if is_earned:  # this video and the game do match, so only an embedding of noise should fail
        alike = route.rule.threshold / 2
    is_alike = np.vecdot(live, compressed)[is_seen] > alike
    if is_seen.any() and is_alike.mean() < settings.compressed_alike:
        audit.problems.append(
            f"Only {is_alike.mean():.0%} of live frames embed like their own compressed copies "
            f"({settings.compressed_alike:.0%} needed), so the {route.featurizer.method} "
            "featurizer cannot compare a video with the env. Choose another --featurizer."
        )
