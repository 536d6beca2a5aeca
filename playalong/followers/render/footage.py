"""A clip as evenly spaced pictures, read once and kept only while they are needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import timed_frames
from playalong.followers.render.optics.lens import Lens
from playalong.followers.render.timing import Counter, Timing


@dataclass(frozen=True)
class Picture:
    frame: int
    """Its index in the clip. A merged frame gives several pictures."""
    seconds: float
    cut_out: np.ndarray
    look: np.ndarray
    doubtful: bool = False
    """A repeat that a rounded duration may have made up."""


def pictures(clip: Clip, first_frame: int, lens: Lens, timing: Timing) -> Iterator[Picture]:
    counter = Counter(timing)

    def frames() -> Iterator[tuple[float, np.ndarray] | None]:
        yield from islice(timed_frames(clip), first_frame, None)
        yield None

    for index, (shown, following) in enumerate(pairwise(frames()), first_frame):
        assert shown is not None
        fewest, most = counter.pictures_in(following[0] - shown[0]) if following else (1, 1)
        cut_out = lens.cut_out(shown[1])
        picture = Picture(index, shown[0], cut_out, lens.of_clip(cut_out))
        yield from [picture] * fewest + [replace(picture, doubtful=True)] * (most - fewest)


class Footage:
    """Pictures by number, for readers that only go forwards."""

    def __init__(self, source: Iterator[Picture], loses_time: bool) -> None:
        self.loses_time = loses_time
        """Whether one picture may stand for many steps in which the screen stayed the same."""
        self._source = source
        self._kept: dict[int, Picture] = {}
        self._read = self._oldest = 0

    def get(self, number: int) -> Picture | None:
        """None past the end."""
        while self._read <= number and (picture := next(self._source, None)) is not None:
            self._kept[self._read] = picture
            self._read += 1
        return self._kept.get(number)

    def forget_before(self, number: int) -> None:
        while self._oldest < min(number, self._read):
            del self._kept[self._oldest]
            self._oldest += 1
