"""The settings that choose a route's checkpoints and match frames to them."""

import math
from dataclasses import dataclass
from typing import Self

from playalong.core.errors import InputError, require_positive
from playalong.core.settings import Settings


@dataclass(frozen=True)
class Rule(Settings):
    """How checkpoints are placed and matched. Similarities are cosines between embeddings."""

    every: int | None = None
    """Place a checkpoint every this many frames, instead of by `moved_on`."""
    moved_on: float = 0.45
    """Place a checkpoint when similarity to the last one falls below this."""
    threshold: float = 0.65
    """A frame matches a checkpoint above this similarity."""
    look_ahead: int = 3
    """How many of the next checkpoints can be matched."""
    bonus: float = 1.0
    """The reward for a checkpoint."""
    centre: bool | None = None
    """Subtract the video's mean embedding first. None leaves it to the featurizer."""
    landmarks: bool = True
    """Also require the video's room, and its events, such as a key taken, to show."""
    cut_loops: bool = True
    """Leave out dawdling and failed attempts. Needs landmarks and the avatar."""
    rejoin: bool = True
    """After a lost life, pick up the route where the avatar comes back, with no reward."""
    catch_up: int = 3
    """After missing more than the look-ahead, passing this many later checkpoints in order picks
    up the route, though never past a required event. It also lets a score that has drifted from
    the video's count by changing. 0 turns both off."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(every=self.every, look_ahead=self.look_ahead, bonus=self.bonus)
        if self.catch_up < 0:
            raise InputError(f"catch_up must be zero or more, not {self.catch_up}")
        for name in ("moved_on", "threshold"):
            value = getattr(self, name)
            if not (math.isfinite(value) and -1 < value < 1):
                raise InputError(f"{name} is a cosine and must lie between -1 and 1, not {value}")

    @classmethod
    def paper(cls) -> Self:
        """The rule of Aytar et al. (2018), as stated."""
        return cls(
            every=16,
            threshold=0.5,
            look_ahead=2,
            bonus=0.5,
            centre=True,
            landmarks=False,
            cut_loops=False,
            rejoin=False,
            catch_up=0,
        )
