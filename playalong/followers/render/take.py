"""A run, cut into one part for each of a clip's pictures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from playalong.followers.render.optics.camera import Camera


@dataclass(slots=True, eq=False)
class Trail:
    """The frames played up to one picture. It outlives its node, and is shared by descendants."""

    before: "Trail | None"
    played: bytes

    def joined(self) -> "Trail":
        """With its last two parts as one."""
        assert self.before is not None
        return Trail(self.before.before, self.before.played + self.played)

    def unwound(self) -> list[bytes]:
        parts, trail = [], self
        while trail.before is not None:
            parts.append(trail.played)
            trail = trail.before
        return [trail.played, *reversed(parts)]


@dataclass(frozen=True)
class Take:
    parts: tuple[bytes, ...] = ()
    """For each picture passed, an action for each frame since the one before."""
    camera: Camera | None = None
    """With no `gaps`, it gives only the pace of a clip that could not be decoded."""
    exact: int = 0
    """How many of the first parts were decoded frame by frame."""
    next_game: tuple[int, float] | None = None
    """The clip's frame, and its time, at which another game begins just after the last part."""
    improvised_from: int | None = None
    """The first part that was chosen for the clip's scores alone, and not for its pictures."""

    @property
    def actions(self) -> bytes:
        return b"".join(self.parts)

    def cut(self, pictures: int) -> "Take":
        pictures = max(0, pictures)
        next_game = self.next_game if pictures >= len(self.parts) else None
        improvised_from = self.improvised_from if pictures > (self.improvised_from or 0) else None
        exact = min(self.exact, pictures)
        return Take(self.parts[:pictures], self.camera, exact, next_game, improvised_from)

    def saved(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """As arrays, and JSON."""
        arrays: dict[str, np.ndarray] = {
            "frame_actions": np.frombuffer(self.actions, np.uint8),
            "part_lengths": np.array([len(part) for part in self.parts], np.int32),
        }
        camera = self.camera and self.camera.describe()
        notes = {"camera": camera, "exact": self.exact, "next_game": self.next_game}
        return arrays, {**notes, "improvised_from": self.improvised_from}

    @classmethod
    def restored(cls, arrays: dict[str, np.ndarray], notes: dict[str, Any]) -> "Take":
        if not notes.get("camera"):
            return cls()
        parts = np.split(arrays["frame_actions"], arrays["part_lengths"].cumsum())[:-1]
        camera, next_game = Camera.described(notes["camera"]), notes.get("next_game")
        marks = notes["exact"], next_game and tuple(next_game), notes.get("improvised_from")
        return cls(tuple(map(bytes, parts)), camera, *marks)
