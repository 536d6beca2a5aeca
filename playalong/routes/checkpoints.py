"""A route's checkpoints as plain arrays."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np


def unit_length(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-8)).astype(np.float32)


def centred(embeddings: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Less the mean, at unit length. Zero says that nothing was seen, and so stays zero."""
    return unit_length(embeddings - mean) * embeddings.any(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class CheckpointArrays:
    """All that matching needs. Arrays of length N have one entry a checkpoint."""

    embeddings: np.ndarray  # (N, size), centred and of unit length
    origin: np.ndarray  # (size,), where play begins; it pays nothing
    mean: np.ndarray  # (size,), subtracted from every embedding
    frame_numbers: np.ndarray  # (N,), into the route's frames
    positions: np.ndarray  # (N, 2), the avatar's x and y; NaN if the featurizer cannot tell
    respawns: np.ndarray  # (N,), whether the video loses a life just before
    visits: np.ndarray  # (N,), which stay in a room, counted from 0
    rooms: np.ndarray  # (visits, cells), a thumbnail of each stay; empty without landmarks
    # One entry for each pixel of a lasting change: the first checkpoint that needs it, its flat
    # place in the frame, and its grey level before and after.
    change_checkpoints: np.ndarray
    change_pixels: np.ndarray
    change_before: np.ndarray
    change_after: np.ndarray
    # Checkpoints whose change is not required, since no search has yet shown that it can be made.
    unproven: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    # (visits, pixels), as `find_backdrops` gives; empty unless the frames are the game's own.
    backdrops: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.int16))

    def __post_init__(self) -> None:
        lists = (self.frame_numbers, self.positions, self.respawns, self.visits)
        if any(len(entries) != len(self) for entries in lists):
            raise ValueError("the checkpoint arrays differ in length")

    def __len__(self) -> int:
        return len(self.embeddings)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f.name: np.ascontiguousarray(getattr(self, f.name)) for f in fields(self)}

    @cached_property
    def gates(self) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each checkpoint that needs a lasting change: its pixels, before and after."""
        gates = {}
        for checkpoint in np.setdiff1d(self.change_checkpoints, self.unproven):
            own = self.change_checkpoints == checkpoint
            levels = (self.change_before[own], self.change_after[own])
            gates[int(checkpoint)] = (self.change_pixels[own], *levels)
        return gates

    @cached_property
    def stretches(self) -> list[tuple[int, int]]:
        """For each cursor, the checkpoints of its room that lie between the same two gates."""
        cursors, gates = np.arange(len(self) + 1), np.array([0, *self.gates, len(self)])
        visits = self.visits[np.maximum(cursors - 1, 0)]
        firsts, lasts = np.full((2, self.visits.max() + 1), [[len(self)], [0]])
        np.minimum.at(firsts, self.visits, cursors[:-1])
        np.maximum.at(lasts, self.visits, cursors[1:])
        passed = np.searchsorted(gates[1:-1], cursors)
        starts = np.maximum(firsts[visits], gates[passed])
        stops = np.minimum(lasts[visits], gates[passed + 1])
        return list(zip(starts.tolist(), stops.tolist(), strict=True))

    @cached_property
    def reaches(self) -> list[int]:
        """For each cursor, its next gate, or the end of the next room if that comes first."""
        cursors, gates = np.arange(len(self) + 1), np.array([*self.gates, len(self)])
        rooms = np.cumsum(np.diff(self.visits, prepend=self.visits[:1]) != 0)
        ends = np.searchsorted(rooms, rooms[np.maximum(cursors - 1, 0)] + 1, "right")
        return np.minimum(ends, gates[np.searchsorted(gates, cursors)]).tolist()

    def first_in_room_of(self, checkpoint: int) -> int:
        """The checkpoint at which the video came into this one's room."""
        return int(np.searchsorted(self.visits, self.visits[checkpoint]))

    def unproven_on_same_display(self, checkpoint: int, width: int) -> list[int]:
        """The unproven changes that lie mostly in the same rows of pixels as this checkpoint's."""
        owners, rows = self.change_checkpoints, self.change_pixels // width
        shared = np.isin(rows, rows[owners == checkpoint])
        return [at for at in self.unproven.tolist() if shared[owners == at].mean() > 0.5]

    def requiring_all_but(self, checkpoints: Collection[int]) -> "CheckpointArrays":
        return replace(self, unproven=np.array(sorted(checkpoints), np.int64))

    def take(self, kept: np.ndarray) -> "CheckpointArrays":
        """Only these checkpoints, in this order, with their changes."""
        renumbered = np.full(len(self), -1)
        renumbered[kept] = np.arange(len(kept))
        pixels = renumbered[self.change_checkpoints] >= 0
        return replace(
            self,
            embeddings=self.embeddings[kept],
            frame_numbers=self.frame_numbers[kept],
            positions=self.positions[kept],
            respawns=self.respawns[kept],
            visits=self.visits[kept],
            change_checkpoints=renumbered[self.change_checkpoints[pixels]],
            change_pixels=self.change_pixels[pixels],
            change_before=self.change_before[pixels],
            change_after=self.change_after[pixels],
            unproven=np.setdiff1d(renumbered[self.unproven], [-1]),
        )

    @property
    def first_room(self) -> int:
        """How many checkpoints come before the video first leaves its opening room."""
        return int((self.visits == self.visits[0]).sum())
