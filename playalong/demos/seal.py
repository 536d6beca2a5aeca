"""What a verdict was given on, so that `export` vouches only for that very run."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from playalong.core.frames import FrameFormat, prepare_frame

_THUMBNAIL = FrameFormat(16, 16, grey=True)
_SAME_LEVEL = 8  # of 255: what another machine's renderer may change in a thumbnail


@dataclass(frozen=True)
class Seal:
    actions: int
    """The CRC-32 of the actions."""
    last_picture: str
    """A thumbnail of the replay's last picture, in hexadecimal."""

    @classmethod
    def of(cls, actions: Sequence[Any], last_picture: np.ndarray) -> Self:
        checksum = zlib.crc32(np.array(actions, np.float64).tobytes())
        return cls(checksum, prepare_frame(last_picture, _THUMBNAIL).tobytes().hex())

    def matches(self, other: "Seal") -> bool:
        ours, theirs = (np.array(list(bytes.fromhex(each.last_picture))) for each in (self, other))
        return self.actions == other.actions and bool(np.abs(ours - theirs).max() <= _SAME_LEVEL)
