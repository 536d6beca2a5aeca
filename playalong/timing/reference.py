"""The demonstration, frame by frame: what it pressed, and where its avatar was."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from playalong.games.adapter import Game, TimeStep
from playalong.perception.rooms import thumbnails
from playalong.perception.settings import RoomSettings
from playalong.timing.settings import ClockSettings
from playalong.timing.sight import Sight

_ROOM_SAMPLE = 4  # steps between the thumbnails that a room's is the median of


def replay(game: Game, actions: Sequence[int], seed: int) -> Iterator[TimeStep]:
    """The reset, and then each frame."""
    return chain([game.reset(seed)], game.play_frames(actions))


@dataclass(frozen=True, eq=False)
class Reference:
    """Frame 0 is the reset. A visit lasts until the avatar leaps, to another room or a respawn."""

    actions: np.ndarray  # (frames - 1,), the game's action that follows each frame
    positions: np.ndarray  # (frames, 2), on the screen; where it is unseen, the last that was seen
    is_seen: np.ndarray  # (frames,)
    lives: np.ndarray  # (frames,)
    visits: np.ndarray  # (frames,)
    rooms: np.ndarray  # (visits, cells), a thumbnail of each visit
    # The flat places, in a picture's bytes, of its score line and inventory, and the band of rows
    # that each is in. Bands count apart, since points may come without their item.
    display: np.ndarray  # (2, places)
    display_changes: np.ndarray  # (changes, 2), each frame at which a band changes, and that band
    ends_game: np.ndarray  # whether the game is over at the last frame

    def __len__(self) -> int:
        return len(self.positions)

    @classmethod
    def filmed(
        cls,
        game: Game,
        actions: Sequence[int],
        seed: int,
        sight: Sight,
        display: np.ndarray,
        settings: ClockSettings,
    ) -> Self:
        found, lives, small, shown = [], [], [], []
        nowhere = place = np.full((1, 2), np.nan)
        every = _ROOM_SAMPLE * game.frames_a_step
        for frame, time_step in enumerate(replay(game, actions, seed)):
            if frame % every == 0:
                small.append(thumbnails(time_step.picture[None], RoomSettings())[0])
                place = nowhere  # so that it cannot follow a look-alike for long
            found.append(place := sight.find([time_step.picture], place))
            lives.append(time_step.lives or 0)
            shown.append(time_step.picture.take(display[0]))
        positions, is_seen = _held(np.concatenate(found))
        leaps = np.linalg.norm(np.diff(positions, axis=0), axis=1) > settings.leap * sight.size
        visits = np.cumsum([0, *leaps])
        sampled, looks = visits[::every], np.array(small)
        rooms = [
            np.median(looks[sampled == visit], axis=0) if visit in sampled else 0 * looks[0]
            for visit in range(visits[-1] + 1)
        ]
        played = np.array(actions[: len(positions) - 1])
        later, places = np.nonzero(np.diff(shown, axis=0))
        changes = np.unique(np.column_stack([1 + later, display[1, places]]), axis=0)
        seen = positions, is_seen, np.array(lives), visits, np.array(rooms)
        return cls(played, *seen, display, changes, np.array(time_step.terminated))

    def until(self, last: int) -> Self:
        """The frames up to and including this one."""
        kept = slice(last + 1)
        return replace(
            self,
            actions=self.actions[:last],
            positions=self.positions[kept],
            is_seen=self.is_seen[kept],
            lives=self.lives[kept],
            visits=self.visits[kept],
            rooms=self.rooms[: self.visits[last] + 1],
            display_changes=self.display_changes[self.display_changes[:, 0] <= last],
        )

    @cached_property
    def entries(self) -> np.ndarray:
        """Each visit's first frame, and then the number of frames."""
        return np.searchsorted(self.visits, np.arange(len(self.rooms) + 1))

    @cached_property
    def origins(self) -> np.ndarray:
        """For each visit, what is added to its positions so that the path has no leaps."""
        entries = self.entries[1:-1]
        leaps = self.positions[entries - 1] - self.positions[entries]
        return np.cumsum([(0, 0), *leaps], axis=0)

    @cached_property
    def path(self) -> np.ndarray:
        return self.positions + self.origins[self.visits]


def _held(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions with each gap filled by the one before it, and where there was no gap."""
    is_seen = ~np.isnan(positions[:, 0])
    latest = np.maximum.accumulate(np.where(is_seen, np.arange(len(positions)), is_seen.argmax()))
    return np.nan_to_num(positions[latest]), is_seen
