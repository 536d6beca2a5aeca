"""How a clip's pictures were taken from the game's frames."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

GAME_RATE = 60
POOLINGS = ("none", "colour", "grey", "phosphor", "glow")
_BRIGHTER = 0.77  # the brighter frame's weight in ALE's colour averaging
_GLOW = 0.5  # what is left of a frame at the next, in Stella's television effects


@dataclass(frozen=True)
class Camera:
    """`gaps` are the numbers of frames that may pass between pictures, and `rate` is their mean.

    `pooling` is "none", or the maximum of the last two frames in "colour" or in "grey", or their
    "phosphor" blend, or the last with the "glow" of the one before. `random` gaps are drawn afresh
    each time; others keep in step with the rate.
    """

    gaps: tuple[int, ...]
    rate: float
    pooling: str = "none"
    random: bool = False

    def describe(self) -> dict[str, Any]:
        gaps = list(self.gaps)
        return {"gaps": gaps, "rate": self.rate, "pooling": self.pooling, "random": self.random}

    @classmethod
    def described(cls, description: dict[str, Any]) -> "Camera":
        gaps, rate = tuple(description["gaps"]), description["rate"]
        return cls(gaps, rate, description["pooling"], description["random"])


def pooled(pooling: str, earlier: np.ndarray, screen: np.ndarray) -> np.ndarray:
    if pooling == "none":
        return screen
    if pooling == "colour":
        return cv2.max(earlier, screen)
    if pooling == "phosphor":
        return cv2.addWeighted(
            cv2.max(earlier, screen), _BRIGHTER, cv2.min(earlier, screen), 1 - _BRIGHTER, 0
        )
    if pooling == "glow":
        return cv2.max(cv2.convertScaleAbs(earlier, alpha=_GLOW), screen)
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (earlier, screen)]
    return cv2.cvtColor(cv2.max(greys[0], greys[1]), cv2.COLOR_GRAY2RGB)


def likely_cameras(framerates: list[float], grey: bool) -> list[Camera]:
    """Commonest first. `framerates` matter only to clips that were resampled in game time."""
    poolings = ("none", "colour", "grey") if grey else ("none", "colour")
    cameras = [Camera((4,), 4, pooling) for pooling in poolings]
    cameras += [Camera((1,), 1), Camera((2, 3, 4), 3, random=True)]
    cameras.append(Camera((4,), 4, "phosphor"))
    cameras += [Camera((skip,), skip, pooling) for skip in (3, 2) for pooling in poolings]
    cameras.append(Camera((1, 3), 2))  # the two frames that an agent pools, filmed separately
    for framerate in framerates:
        if not GAME_RATE / 6 <= framerate <= 2 * GAME_RATE:
            continue
        rate = round(GAME_RATE / framerate, 4)
        for skip in (1, 4, 3, 2):
            steps = rate / skip
            gaps = tuple(sorted({skip * int(np.floor(steps)), skip * int(np.ceil(steps))}))
            cameras += [Camera(gaps, rate, pooling) for pooling in poolings[: 3 if skip > 1 else 1]]
        if rate >= 2:
            cameras.append(Camera(tuple(sorted({int(rate), math.ceil(rate)})), rate, "glow"))
        if rate < 4:
            cameras.append(Camera((0, 2, 3, 4, 5, 6), rate))
    cameras += [Camera((skip,), skip) for skip in (5, 6)]
    return list(dict.fromkeys(cameras))
