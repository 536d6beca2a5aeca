"""Splitting a video into stays in rooms, and recognising those rooms in a game."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from playalong.core.frames import FrameFormat, prepare_frames
from playalong.perception.backdrops import Backdrops
from playalong.perception.settings import RoomSettings


def thumbnails(frames: np.ndarray, settings: RoomSettings) -> np.ndarray:
    size = FrameFormat(*settings.thumbnail, grey=True)
    return prepare_frames(frames, size).reshape(len(frames), -1).astype(np.float32)


def changed_share(first: np.ndarray, second: np.ndarray, settings: RoomSettings) -> np.ndarray:
    return (np.abs(first - second) > settings.changed).mean(axis=-1)


def scrolls(small: np.ndarray, settings: RoomSettings) -> bool:
    """Whether the picture as a whole keeps changing, so that it has no rooms to recognise."""
    shares = changed_share(small[1:], small[:-1], settings)
    return bool((shares > settings.cut_share).mean() > settings.scrolling_share)


def find_jumps(
    positions: np.ndarray, avatar_size: float, settings: RoomSettings
) -> dict[int, np.ndarray]:
    """Frames where the avatar turns up too far away to have walked, each with the move made."""
    seen = np.flatnonzero(~np.isnan(positions[:, 0]))
    moves = np.diff(positions[seen], axis=0)
    lengths = np.linalg.norm(moves, axis=1)
    walking = lengths[lengths > 0.5]
    if not len(walking):
        return {}
    far = lengths > max(
        settings.jump * avatar_size, settings.jump_in_strides * np.percentile(walking, 85)
    )
    return dict(zip(seen[1:][far].tolist(), moves[far], strict=True))


def _moves(positions: np.ndarray, settings: RoomSettings) -> bool:
    seen = positions[~np.isnan(positions[:, 0])]
    return len(seen) > 0 and np.ptp(seen, axis=0).max() > settings.jitter


def find_crossings(
    positions: np.ndarray,
    jumps: dict[int, np.ndarray],
    avatar_size: float,
    sides: Sequence[int],
    settings: RoomSettings,
) -> set[int]:
    """Jumps out of one side and into the other: a new room, even if it looks the same."""
    seen = np.flatnonzero(~np.isnan(positions[:, 0]))
    reach = np.maximum(np.ptp(positions[seen], axis=0), 1) if jumps else 1
    crossings = set()
    for frame, move in jumps.items():
        axis = int(np.abs(move).argmax())
        shares = np.abs(move) / reach
        sideways = (
            shares[1 - axis] > settings.drift_share
            and abs(move[1 - axis]) > settings.drift * avatar_size
        )
        lately = positions[seen[(seen < frame) & (seen >= frame - settings.exit_frames)], axis]
        if shares[axis] <= settings.crossing_share or sideways or len(lately) < 2:
            continue
        # Before a respawn the avatar lies still or is gone; before a door it is moving.
        heading_out = (lately[0] - lately[-1]) * np.sign(move[axis]) > settings.least_speed
        # A dying avatar may kick on the spot, which is no way out either.
        is_wobbling = np.ptp(lately) <= settings.jitter and (
            np.abs(np.diff(lately)).sum() > 2 * abs(lately[-1] - lately[0])
        )
        at_edge = min(lately[-1], sides[axis] - lately[-1]) < settings.edge * avatar_size
        is_moving = abs(lately[-1] - lately[-2]) > settings.least_speed
        if heading_out and not is_wobbling and (at_edge or is_moving):
            crossings.add(frame)
    return crossings


def find_visits(
    small: np.ndarray,
    positions: np.ndarray | None,
    jumps: dict[int, np.ndarray],
    crossings: set[int],
    settings: RoomSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's stay (-1 for flashes, cards and pause screens), and a thumbnail of each stay."""
    cuts = np.flatnonzero(changed_share(small[1:], small[:-1], settings) > settings.cut_share) + 1
    visits = np.full(len(small), -1)
    rooms: list[np.ndarray] = []
    last_look, crossed = small[0], False
    for start, stop in pairwise(sorted({0, len(small), *cuts.tolist(), *jumps})):
        crossed |= start in crossings
        no_play = positions is not None and not _moves(positions[start:stop], settings)
        look = np.median(small[start:stop][:7], axis=0)
        is_new = not rooms or crossed or not same_room(look, last_look, settings)
        if is_new and (no_play or stop - start < settings.shortest_stay):
            continue
        if is_new:
            rooms.append(look)
        visits[start:stop] = len(rooms) - 1
        last_look, crossed = np.median(small[start:stop][-7:], axis=0), False
    medians = [np.median(small[visits == visit], axis=0) for visit in range(len(rooms))]
    return visits, np.array(medians, np.float32).reshape(len(rooms), small.shape[1])


def same_room(first: np.ndarray, second: np.ndarray, settings: RoomSettings) -> bool:
    return bool(changed_share(first, second, settings) <= settings.subtle_cut_share)


class RoomCatalogue:
    """Numbers rooms as play comes to them. Up to `share` of a thumbnail may differ in one room."""

    def __init__(self, settings: RoomSettings, share: float) -> None:
        self._settings, self._share = settings, share
        self._rooms: list[np.ndarray] = []
        self._latest = 0

    def number_of(self, grey: np.ndarray) -> int:
        view = thumbnails(grey[None, :, :, None], self._settings)[0]
        for number in (self._latest, *range(len(self._rooms))) if self._rooms else ():
            if changed_share(view, self._rooms[number], self._settings) < self._share:
                self._latest = number
                return number
        self._latest = len(self._rooms)
        self._rooms.append(view)
        return self._latest


@dataclass(frozen=True, eq=False)
class Rooms:
    """A route's rooms: a thumbnail of each of the video's stays."""

    thumbnails: np.ndarray
    settings: RoomSettings
    backdrops: Backdrops | None = None

    def shows(self, visit: int, grey: np.ndarray, stay: int | None = None) -> bool:
        """Whether a grey frame looks like this visit's room, and no more like the one before.

        `stay` is the one that the avatar seems still to be in, having crossed no edge. If that is
        another, the frame has to look clearly less like it.
        """
        settings = self.settings
        seen = self._small(grey)
        seen -= seen.mean()
        left = None if stay == visit else stay
        rivals = self.thumbnails[[max(0, visit - 1) if left is None else left, visit]]
        rivals = rivals - rivals.mean(axis=1, keepdims=True)
        spread = (rivals**2).sum(axis=1) + seen @ seen + len(seen) * settings.contrast_floor**2
        likeness = 1 - ((rivals - seen) ** 2).sum(axis=1) / spread
        if self.backdrops is not None:
            return likeness[1] > settings.same_room and self.backdrops.favour(visit, grey, stay)
        lead = -settings.rival_margin if left is None else settings.rival_margin
        return bool(likeness[1] > max(settings.same_room, likeness[0] + lead))

    def has_cut(self, visit: int, to: np.ndarray, grey: np.ndarray) -> bool:
        """Whether a grey frame is no longer this visit's screen, but that of the frame `to`."""
        seen, settings = self._small(grey), self.settings
        if (old := changed_share(self.thumbnails[visit], seen, settings)) <= settings.cut_share:
            return False
        new = changed_share(self._small(to), seen, settings)
        blank = changed_share(np.median(seen), seen, settings)
        return bool(new <= settings.cut_share and 2 * new < min(old, blank))

    def _small(self, grey: np.ndarray) -> np.ndarray:
        small = cv2.resize(grey, self.settings.thumbnail, interpolation=cv2.INTER_AREA)
        return small.ravel().astype(np.float32)
