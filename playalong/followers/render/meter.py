"""Counting emulator frames against a budget that is in minutes or in a game's steps."""

import math
import time
from collections.abc import Callable
from typing import Any

from playalong.core.budget import Budget
from playalong.core.workers import Pipe
from playalong.games.emulator import Emulator

_GUESSED_RATE, _GUESS_SECONDS = 4000, 3  # frames a second, until some have been timed


def serve_metered(emulator: Emulator, pipe: Pipe, work: Callable[[Any], Any]) -> None:
    """In a worker: answer each message with `work`, for the leader's `Meter.receive`."""
    while True:
        before = emulator.frames
        pipe.send((work(pipe.receive()), emulator.frames - before))


class Meter:
    def __init__(self, emulator: Emulator, step: int, budget: Budget, steps_before: int) -> None:
        self.budget = budget
        self._frames_elsewhere = 0
        self._emulator, self._step = emulator, step
        self._first, self._steps_before = emulator.frames, steps_before
        self._started = time.monotonic()

    @property
    def frames(self) -> int:
        return self._emulator.frames - self._first + self._frames_elsewhere

    @property
    def steps(self) -> int:
        return self._steps_before + self.frames // self._step

    def receive(self, pipe: Pipe) -> Any:
        """A worker's answer. The frames that it took count against the budget."""
        answer, frames = pipe.receive()
        self._frames_elsewhere += frames
        return answer

    def is_spent(self) -> bool:
        return self.budget.is_spent(self.steps)

    def frames_left(self) -> float:
        budget, seconds = self.budget, time.monotonic() - self._started
        rate = (self.frames + _GUESSED_RATE * _GUESS_SECONDS) / (seconds + _GUESS_SECONDS)
        by_time = (
            (60 * budget.minutes - budget.seconds_spent) * rate if budget.minutes else math.inf
        )
        by_steps = (budget.steps - self.steps) * self._step if budget.steps else math.inf
        return max(0.0, min(by_time, by_steps))
