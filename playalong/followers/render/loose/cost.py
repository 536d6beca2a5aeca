"""How far a look is from a picture of the clip, when no run can show it exactly."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from playalong.followers.render.loose.settings import BeamSettings
from playalong.followers.render.optics.lens import Lens

_CELL = 4  # pixels
_ONE_PIXEL = 1 / _CELL**2


@dataclass(frozen=True, eq=False)
class Goal:
    """Pixels that the clip has changed for good: a score, or a thing taken."""

    pixels: np.ndarray
    levels: np.ndarray
    slack: np.ndarray
    weight: float = 1.0

    def missed(self, look: np.ndarray) -> float:
        """From 0 to 1. A sprite may cover a little of it."""
        wrong = np.count_nonzero(
            cv2.absdiff(look.take(self.pixels), self.levels).ravel() > self.slack
        )
        return min(1.0, max(0.0, 2 * wrong / len(self.pixels) - 0.3))


@dataclass(frozen=True, eq=False)
class Target:
    look: np.ndarray
    span: int = 1
    """The clip's pictures since the last target."""
    goals: tuple[Goal, ...] = ()
    ignored: np.ndarray | None = None
    """255 for each pixel that does not count."""


class Cost:
    """Roughly the earth mover's distance, with each thing counting about the same.

    What is too bright in one place cancels what is too dark in another, once a level of the
    pyramid is coarse enough to hold both.
    """

    def __init__(self, lens: Lens, tolerance: float, settings: BeamSettings) -> None:
        self.tolerance, self._settings = tolerance, settings
        self._floor = np.uint8(tolerance) if lens.hidden is None else lens.hidden | int(tolerance)

    def __call__(self, look: np.ndarray, target: Target) -> float:
        missed = sum(goal.weight * goal.missed(look) for goal in target.goals)
        if target.ignored is not None:
            look = cv2.copyTo(target.look, target.ignored, look.copy())
        return self.apart(look, target.look) + self._settings.goal_cost * min(missed, missed**0.5)

    def apart(self, one: np.ndarray, other: np.ndarray) -> float:
        settings = self._settings
        more, less = self._excess(one, other), self._excess(other, one)
        mass, balance = more + less, more - less
        if not mass.any():
            return 0.0
        total = float((mass / (mass + _ONE_PIXEL) ** settings.evenness).sum())
        for level in range(1, settings.levels):
            mass, balance = cv2.pyrDown(mass), cv2.pyrDown(balance)
            shares = np.abs(balance) / (mass + _ONE_PIXEL / 4**level) ** settings.evenness
            total += float(shares.sum()) * 4 ** (level * (1 - settings.evenness))
        return settings.knee * math.log1p(total / settings.knee)

    def _excess(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        floor = self._floor if self._floor.ndim else (float(self._floor),)
        beyond = cv2.subtract(cv2.subtract(one, other), floor)  # type: ignore[arg-type]
        full = cv2.convertScaleAbs(beyond, alpha=255 / self._settings.contrast)
        rows, columns = (side // _CELL for side in full.shape)
        whole = full[: rows * _CELL, : columns * _CELL]
        small = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
        return small.astype(np.float32) / 255
