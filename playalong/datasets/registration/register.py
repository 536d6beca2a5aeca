"""Registering a video onto a game: where its screen is, when play starts, and its palette."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.core.progress import stage
from playalong.datasets.registration.colour import ColourMap, fit_colour_map
from playalong.datasets.registration.likeness import shares_details
from playalong.datasets.registration.overlap import overlapped
from playalong.datasets.registration.placement import Placement, ScreenFinder
from playalong.datasets.registration.plain import find_plain_screen
from playalong.datasets.registration.settings import RegistrationSettings
from playalong.datasets.registration.shots import Shot, Shots
from playalong.datasets.spool import spool
from playalong.datasets.video.decode import probe, read_frames, source_name
from playalong.games.adapter import Game, as_game
from playalong.games.probing import (
    has_momentum,
    has_no_fixed_course,
    scrolls_when_played,
    starts_anywhere,
)


@dataclass(frozen=True)
class RegisteredVideo:
    """A video in the game's coordinates and palette, from the start of play.

    `frames[i]` is the source's frame `first_frame + i * stride`.
    """

    frames: np.ndarray
    first_frame: int
    stride: int
    placement: Placement
    settings: RegistrationSettings = RegistrationSettings()


@dataclass(frozen=True)
class DrawnVideo:
    """A video as a replay draws it, one picture a step, which needs no registering."""

    name: str
    pictures: Callable[[], Iterable[np.ndarray]]
    video_frames: np.ndarray
    """The real video's frame for each picture."""
    description: dict[str, Any]
    snapshots: Callable[[], list[Any]] | None = None
    """Along the replay, for a featurizer that learns by playing."""


@stage("Registering the video")
def register_video(
    source: Any,
    env: gym.Env | Game,
    frame_format: FrameFormat,
    *,
    cropped: bool = False,
    settings: RegistrationSettings | None = None,
) -> RegisteredVideo:
    """Find the env's opening screen in a video, and redraw the video as the env would show it.

    Args:
        frame_format: The size to redraw at, such as a featurizer's `frame_format`. A grey video
            gives grey frames, whatever this says.
        cropped: If true and no opening is found, the whole picture is taken to be the screen.

    Returns a result whose `frames` are uint8 (frames, height, width, channels), from the first
    frame of play. Raises InputError if the video does not show this env's start.
    """
    game, tuned = as_game(env), settings or RegistrationSettings()
    opening = game.reset(0).picture.copy()
    native = FrameFormat(opening.shape[1], opening.shape[0])
    opening = prepare_frame(opening, native)
    has_no_opening = has_momentum(game) or has_no_fixed_course(game)
    if has_no_opening and (plain := _register_plainly(source, game, frame_format, tuned)):
        return plain
    shot, placement = _find_opening(source, game, opening, cropped, tuned)
    seen = placement.cut_out(shot.picture, native.width, native.height)
    visible = placement.visible(shot.picture.shape, native.width, native.height)
    colours = fit_colour_map(seen, opening, visible, tuned.colour)
    # Any picture but the opening has colours that cannot be compared.
    if placement.correlation < tuned.enough or not tuned.recolours:
        colours = ColourMap(np.eye(3, 4))
    filler = prepare_frame(opening, FrameFormat(native.width, native.height, colours.grey))
    frame_format = FrameFormat(
        frame_format.width, frame_format.height, frame_format.grey or colours.grey
    )
    placement, stride = placement.scaled(1 / shot.shrink, 1 / shot.shrink), _stride(source, tuned)

    def redrawn(frame: np.ndarray) -> np.ndarray:
        frame = colours(placement.cut_out(frame, native.width, native.height))
        np.copyto(frame, filler, where=~visible[..., None])
        return prepare_frame(frame, frame_format)

    played = islice(read_frames(source), shot.first_frame, None, stride)
    frames = spool(overlapped(redrawn, played), frame_format)
    return RegisteredVideo(frames, shot.first_frame, stride, placement, tuned)


def _register_plainly(
    source: Any, game: Game, size: FrameFormat, tuned: RegistrationSettings
) -> RegisteredVideo | None:
    """Every frame is kept, since each is taken to be one of the game's steps."""
    first = next(read_frames(source), None)
    if first is None or (box := find_plain_screen(first, game, tuned.plain)) is None:
        return None
    rows, columns = (
        slice(int(box.y), int(box.y + box.height)),
        slice(int(box.x), int(box.x + box.width)),
    )
    frames = spool(
        (prepare_frame(frame[rows, columns], size) for frame in read_frames(source)), size
    )
    return RegisteredVideo(frames, 0, 1, box, tuned)


def _stride(source: Any, tuned: RegistrationSettings) -> int:
    """Thin out long, smooth videos only: a short clip may show one game step a frame."""
    info = probe(source)
    if not info.framerate or not info.seconds:
        return 1
    wanted = math.ceil(info.framerate * info.seconds / tuned.plenty_of_frames)
    return max(1, min(wanted, round(info.framerate / tuned.lowest_framerate)))


def _find_opening(
    source: Any, game: Game, opening: np.ndarray, cropped: bool, tuned: RegistrationSettings
) -> tuple[Shot, Placement]:
    finder, tried = ScreenFinder(opening, tuned.placement), []
    shots = Shots(source, opening, tuned.shots)
    candidates = shots.first_frames() if scrolls_when_played(game) else shots.moving()
    for shot in islice(candidates, tuned.shots.most_shots):
        placement = finder.find(shot.picture)
        if placement.correlation >= tuned.sure:
            return shot, placement
        tried.append((shot, placement))
    if not tried:
        raise InputError(f"{source_name(source)}: shows no movement, so there is nothing to follow")
    if max(placement.correlation for _, placement in tried) < tuned.enough:
        # Against a plain background there are only sprites to match, and a median loses them.
        first = next(shots.first_frames())
        tried.append((first, finder.find(first.picture)))
    best = max(placement.correlation for _, placement in tried)
    if best >= tuned.enough:
        least = max(tuned.enough, best - tuned.near_best)
        return next(pair for pair in tried if pair[1].correlation >= least)
    shot = tried[0][0]
    is_this_game = any(shares_details(each.picture, opening, tuned.likeness) for each, _ in tried)
    if cropped or (
        starts_anywhere(game)  # and so has no opening screen to find
        and (is_this_game or find_plain_screen(shot.picture, game, tuned.plain))
    ):
        return shot, Placement(0, 0, shot.picture.shape[1], shot.picture.shape[0])
    raise InputError(
        f"{source_name(source)}: does not show this game's opening screen (best match with "
        f"{game.name} {best:.2f}, {tuned.enough} needed). "
        + _advice(is_this_game, bool(getattr(source, "start", None)), shots.unread)
    )


def _advice(is_this_game: bool, has_start: bool, has_more: bool) -> str:
    """Only what could help. A crop cannot give a video the start that it lacks."""
    ways = ["use a recording that includes the start of a game"]
    if is_this_game:
        ways.append("in Atari, join it onto an earlier demonstration with follow --after")
    if has_start:
        ways.insert(0, "give an earlier --start")
    if has_more:
        ways.append("if a new game begins later in this one, give that time as --start")
    mid_play = f"an agent begins where the game does, so {', or '.join(ways)}"
    if is_this_game:
        return f"It looks like this game, but starts mid-play; {mid_play}"
    return (
        "Nothing in it was recognised. If it is another game, name that one with --env. If the "
        "opening is there, but small or covered, give the screen's box with --crop. If it starts "
        f"mid-play: {mid_play}"
    )
