"""A part of a video: a span of time and a rectangle of the picture."""

import math
import numbers
import os
from dataclasses import dataclass

from playalong.core.errors import InputError
from playalong.core.storage import PathLike


@dataclass(frozen=True)
class Clip:
    """A video from `start` to `end`, in seconds after its first frame.

    `crop` is (x, y, width, height), in pixels of the picture as a player shows it. `key` names the
    pictures in an HDF5 file or a LeRobot dataset, whole or by its last parts. `name` is what
    routes and reports call it, in place of its path.
    """

    path: PathLike
    start: float | None = None
    end: float | None = None
    crop: tuple[int, int, int, int] | None = None
    key: str | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"a Clip needs a path, not {type(self.path).__name__}")
        name = os.fspath(self.path)
        for field in ("start", "end"):
            value = getattr(self, field)
            if value is None:
                continue
            if not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
                raise InputError(f"{name}: {field} must be 0 or more seconds, not {value!r}")
            object.__setattr__(self, field, float(value))
        if not isinstance(self.key, str | None):
            raise InputError(f"{name}: key must be text, not {self.key!r}")
        if self.end is not None and self.end <= (self.start or 0):
            raise InputError(
                f"{name}: end ({self.end:g}) must be after start ({self.start or 0:g})"
            )
        if self.crop is not None:
            if not _is_rectangle(self.crop):
                raise InputError(
                    f"{name}: crop must be whole pixels (x, y, width, height), with x and y from 0 "
                    f"and width and height from 1, not {self.crop!r}"
                )
            object.__setattr__(self, "crop", tuple(map(int, self.crop)))


def _is_rectangle(crop: tuple[int, ...]) -> bool:
    try:
        whole = len(crop) == 4 and all(isinstance(side, numbers.Integral) for side in crop)
    except TypeError:
        return False
    return whole and min(crop[:2]) >= 0 and min(crop[2:]) >= 1
