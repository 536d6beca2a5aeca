"""Checking that a video shows its subject to the end."""

import numpy as np

from playalong.core.frames import FrameFormat, prepare_frames
from playalong.rewards.audit.findings import Audit
from playalong.rewards.trials import Trial
from playalong.routes.route import Route

_SMALL = FrameFormat(64, 64, grey=True)
_MOST_FRAMES = 1000
_CHANGED = 12  # grey levels that compression does not reach
_EDGE = 2  # pixels
_LAST_MOVES = 3
_GONE, _ABRUPT = 0.2, 0.5  # shares of the subject's usual area, and of its usual speed


def check_subject(audit: Audit, route: Route, video: Trial, has_momentum: bool) -> None:
    """A route stops where its subject was last seen, and would teach only that much."""
    assert route.frames is not None
    settings, is_seen = audit.settings, np.array(video.seen)
    stride = 1 + len(route.frames) // _MOST_FRAMES
    frames = prepare_frames(route.frames[::stride], _SMALL)[..., 0].astype(np.int16)
    moves = np.abs(np.diff(frames, axis=0)) > _CHANGED
    last_move = int(max(np.flatnonzero(moves.any(axis=(1, 2))), default=0))
    is_long_still = last_move < (1 - settings.ending_limit) * len(frames)
    last_seen = int(max(np.flatnonzero(is_seen), default=0))
    # In a game, titles or a game-over screen may follow the play.
    is_lost = has_momentum and last_seen < (1 - settings.ending_limit) * len(is_seen)

    def frame(number: int) -> str:
        return f"frame {route.source_frame(number):,}"

    if is_lost or (is_long_still and _has_left(frames[: last_move + 2], moves[: last_move + 1])):
        exit_frame = frame(last_seen if is_lost else stride * last_move)
        audit.problems.append(
            f"The subject leaves the picture at {exit_frame}, so the rest of the video shows "
            "nothing to imitate. Film it with a camera that follows it, or cut the clip with --end."
        )
    elif is_long_still and has_momentum and _stops_dead(moves[: last_move + 1]):
        audit.problems.append(
            f"The video freezes at {frame(stride * last_move)}, in mid-motion. Record it again, or "
            "cut it there with --end."
        )
    elif (unseen := 1 - is_seen[: last_seen + 1].mean()) > settings.unseen_limit:
        audit.problems.append(
            f"The {route.featurizer.method} featurizer does not find the subject in {unseen:.0%} "
            "of the video: it has left the picture, or is drawn otherwise than in the env. Use "
            "another clip, or another --featurizer."
        )
    elif 1 - is_seen.mean() > settings.ending_limit:
        audit.notes.append(
            f"The subject is out of the picture, or is not found, in {1 - is_seen.mean():.0%} of "
            f"the video. It is last seen at {frame(last_seen)}."
        )


def _has_left(frames: np.ndarray, moves: np.ndarray) -> bool:
    """Whether the last motion is at the picture's edge, and leaves only the background."""
    areas = (np.abs(frames - np.median(frames, axis=0)) > _CHANGED).sum(axis=(1, 2))
    places = np.argwhere(moves[-_LAST_MOVES:].any(axis=0))
    margin = np.minimum(places, _SMALL.width - 1 - places).min(initial=_SMALL.width)
    return bool(margin < _EDGE and areas[-1] < _GONE * np.median(areas))


def _stops_dead(moves: np.ndarray) -> bool:
    speeds = moves.sum(axis=(1, 2))
    lately = speeds[speeds > 0][-_LAST_MOVES:]
    return bool(len(lately) and lately.min() > _ABRUPT * np.quantile(speeds[speeds > 0], 0.75))
