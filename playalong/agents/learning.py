"""Training a model within a budget, while showing and recording how it goes."""

import warnings
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from playalong.agents.averaging import LearnerCallback
from playalong.agents.episodes import Episode
from playalong.agents.training import Learner, Training
from playalong.core.budget import Budget, Timer
from playalong.core.interrupts import deferring_interrupts
from playalong.core.progress import PERCENTAGE, Bar, say
from playalong.core.scalars import ScalarLog
from playalong.core.workers import Pipe

_RECENT_EPISODES = 30
_DIAGNOSED_EPISODES = 3000
_RECORD_EVERY_STEPS = 8192
_SAVE_EVERY_SECONDS = 60
STALL_STEPS = 150_000
_RELIABLE, _GAIN = 0.9, 0.02
_CLOSING_SHARE = 0.25  # of the steps so far, over which a run that stops early anneals


def stalled_at(history: list[dict[str, float]], checkpoints: int) -> int | None:
    """The checkpoint that episodes from the true start have long failed to pass, if any."""
    cutoff = history[-1]["steps"] - STALL_STEPS
    earlier = [row["checkpoint"] for row in history if row["steps"] <= cutoff]
    lately = [row["checkpoint"] for row in history if row["steps"] > cutoff]
    if not earlier or max(lately) > max(earlier) + 0.5 or max(lately) > 0.9 * checkpoints:
        return None
    return round(history[-1]["checkpoint"])


def is_reliable(episodes: Sequence[Episode], checkpoints: int) -> bool:
    """Whether nine tenths of a full window of episodes got to the route's end.

    A game may not draw its winning step, so an episode that does not fail may miss one checkpoint.
    """
    reached = [each.checkpoint + (each.checkpoint > 0 and not each.has_failed) for each in episodes]
    complete = [each >= checkpoints for each in reached]
    return sum(complete) >= _RELIABLE * _RECENT_EPISODES


def has_levelled_off(history: list[dict[str, float]]) -> bool:
    """Whether the imitation return has gained under 2% in the last `STALL_STEPS`."""
    cutoff = history[-1]["steps"] - STALL_STEPS
    earlier = [row["imitation_return"] for row in history if row["steps"] <= cutoff]
    best = max(row["imitation_return"] for row in history)
    return bool(earlier) and best - max(earlier) <= _GAIN * abs(best)


class LeaderCallback(LearnerCallback):
    """Leads the workers: anneals, appends to `history`, and stops with the budget or at Ctrl-C.

    If the user gave no budget, it also stops soon after the agent has learned the route.
    """

    def __init__(
        self,
        training: Training,
        learner: Learner,
        pipes: Sequence[Pipe],
        budget: Budget,
        history: list[dict[str, float]],
        save: Callable[[], None] = lambda: None,
        log: ScalarLog | None = None,
    ) -> None:
        super().__init__(training, learner)
        self._pipes, self._budget, self._history = pipes, budget, history
        self._checkpoints, self._save, self._log = len(learner.reward.route), save, log
        self._recent: deque[Episode] = deque(maxlen=_RECENT_EPISODES)
        self.latest: deque[Episode] = deque(maxlen=_DIAGNOSED_EPISODES)
        self._learned_at: int | None = None
        self._keeps_time = training.timetable is not None
        self._is_for_checkpoints = learner.reward.pays_for_checkpoints and not self._keeps_time
        self._warned_at = -STALL_STEPS

    def train(self) -> None:
        """Raises KeyboardInterrupt after Ctrl-C, once all is saved."""
        self._marked_steps = self._learner.model.num_timesteps
        self._marked_seconds, self._saving = self._budget.seconds_spent, Timer(_SAVE_EVERY_SECONDS)
        self._first_share = min(0.99, self._budget.share_spent())  # what the route has taken
        self._bar = Bar(total=100, desc="Learning", bar_format=PERCENTAGE)
        # Ctrl-C waits for a step's end, so that no half-made update is saved.
        with self._bar, deferring_interrupts() as self._interrupt:
            self._hand_out_model(self._pipes)
            self.learn()
            self._record()
            self._save()
        if self._interrupt.is_set():
            raise KeyboardInterrupt

    def _share_spent(self) -> float:
        share = self._budget.share_spent(self.num_timesteps)
        if self._learned_at is None:
            return share
        closing = (self.num_timesteps / self._learned_at - 1) / _CLOSING_SHARE
        return min(1.0, max(share, (1 + closing) / 2))

    def _has_learned(self) -> bool:
        # A reward for every step can go on rising once the route is complete, as a gait's does.
        is_done = self._is_for_checkpoints or self._keeps_time or has_levelled_off(self._history)
        return is_done and is_reliable(self._recent, self._checkpoints)

    def _average(self, finished: list[Episode]) -> Sequence[Episode]:
        # No annealing in the first half, which also covers the time that the route took.
        self._annealing = self._training.tuning.annealing(self._share_spent())
        others = self._lead_averaging(self._pipes, finished)
        self._recent.extend(episode for episode in (*finished, *others) if episode.from_start)
        self.latest.extend((*finished, *others))
        return others

    def _on_step(self) -> bool:
        super()._on_step()
        if self.num_timesteps - self._marked_steps >= _RECORD_EVERY_STEPS:
            self._record()
        if self._saving.rings():
            self._save()
        return not (self._interrupt.is_set() or self._share_spent() >= 1)

    def _record(self) -> None:
        steps, seconds = self.model.num_timesteps, self._budget.seconds_spent
        if not self._recent or steps == self._marked_steps:
            return
        row = {
            name: round(float(np.mean([getattr(episode, name) for episode in self._recent])), 2)
            for name in ("score", "checkpoint", "imitation_return")
        }
        speed = round((steps - self._marked_steps) / (seconds - self._marked_seconds))
        row.update(steps=steps, minutes=round(seconds / 60, 2), steps_per_second=speed)
        self._history.append(row)
        self._marked_steps, self._marked_seconds = steps, seconds
        if self._log is not None:
            self._log.add("agent", row, steps)
        if self._budget.is_default and self._learned_at is None and self._has_learned():
            self._learned_at = steps
            say(f"The agent completes the route reliably after {steps:,} steps, so training ends")
        self._bar.n = 100 * (self._share_spent() - self._first_share) / (1 - self._first_share)
        self._bar.set_postfix_str(
            f"score {row['score']:z,.1f}, reaches checkpoint {row['checkpoint']:.0f} of "
            f"{self._checkpoints}, {steps:,} steps, {speed:,} steps/s"
        )
        stall = stalled_at(self._history, self._checkpoints)
        # An agent that keeps time goes on learning far past its games' first failures.
        if (
            self._is_for_checkpoints
            and stall is not None
            and steps - self._warned_at >= STALL_STEPS
        ):
            self._warned_at = steps
            warnings.warn(
                f"route progress has stalled near checkpoint {stall} of {self._checkpoints} for "
                f"{STALL_STEPS:,} steps (at step {steps:,}); the report will show that place",
                stacklevel=1,
            )
