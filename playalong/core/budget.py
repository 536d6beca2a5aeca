"""A limit on work, in minutes or in steps, and a timer for saving along the way."""

import copy
import time

from playalong.core.errors import require_count, require_positive


class Budget:
    """Runs out at `minutes` from now or at `steps`, whichever is first. None means no limit."""

    def __init__(self, minutes: float | None = None, steps: int | None = None) -> None:
        require_positive(minutes=minutes)
        require_count(steps=steps)
        self.minutes = minutes
        self.steps = steps
        self._started = time.monotonic()
        self.is_default = False
        """Whether the user set no limit, so that a job which is done well enough may stop."""

    @classmethod
    def requested(cls, minutes: float | None, steps: int | None, usual_minutes: float) -> "Budget":
        """What the user asked for, or `usual_minutes` if they set neither limit."""
        is_default = minutes is None and steps is None
        budget = cls(usual_minutes if is_default else minutes, steps)
        budget.is_default = is_default
        return budget

    @property
    def seconds_spent(self) -> float:
        return time.monotonic() - self._started

    def share_spent(self, steps_done: int = 0) -> float:
        by_time = self.seconds_spent / (60 * self.minutes) if self.minutes else 0.0
        by_steps = steps_done / self.steps if self.steps else 0.0
        return min(1.0, max(by_time, by_steps))

    def is_spent(self, steps_done: int = 0) -> bool:
        return self.share_spent(steps_done) >= 1.0

    def less(self, seconds: float) -> "Budget":
        """A budget on this clock that runs out `seconds` sooner, but never before half way."""
        sooner = copy.copy(self)
        if self.minutes:
            sooner.minutes = max(self.minutes / 2, self.minutes - seconds / 60)
        return sooner

    def part(self, share: float, steps_done: int) -> "Budget":
        """A budget on this clock that runs out when this fraction of what is now left is spent."""
        sooner = copy.copy(self)
        if self.minutes:
            sooner.minutes = self.minutes - (1 - share) * max(
                0, self.minutes - self.seconds_spent / 60
            )
        if self.steps:
            sooner.steps = self.steps - int((1 - share) * max(0, self.steps - steps_done))
        return sooner

    def rest(self) -> "Budget":
        """What is left of the minutes, on a new clock, and the same steps."""
        left = self.minutes and max(self.minutes - self.seconds_spent / 60, 1e-9)
        return Budget(left, self.steps)

    def up_to(self, steps: int) -> "Budget":
        """A budget on this clock, with another limit on steps."""
        require_count(steps=steps)
        other = copy.copy(self)
        other.steps = steps
        return other

    def charge(self, seconds: float) -> None:
        """Count time that was spent before this budget was made."""
        self._started -= seconds


class Timer:
    """Rings once in every `seconds`, when it is asked."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._rang = seconds, time.monotonic()

    def rings(self) -> bool:
        if is_due := time.monotonic() >= self._rang + self._seconds:
            self._rang = time.monotonic()
        return is_due
