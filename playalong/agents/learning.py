"""Training a model within a budget, while showing and recording how it goes."""

import warnings
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
from tqdm import tqdm

from playalong.agents.averaging import LearnerCallback
from playalong.agents.episodes import Episode
from playalong.agents.training import Learner, Training
from playalong.core.budget import Budget
from playalong.core.interrupts import deferring_interrupts
from playalong.core.scalars import ScalarLog
from playalong.core.workers import Pipe

_RECENT_EPISODES = 30
_DIAGNOSED_EPISODES = 3000
_RECORD_EVERY_STEPS = 8192
_SAVE_EVERY_SECONDS = 60
STALL_STEPS = 150_000


def stalled_at(history: list[dict[str, float]], checkpoints: int) -> int | None:
    """The checkpoint that episodes from the true start have long failed to pass, if any."""
    cutoff = history[-1]["steps"] - STALL_STEPS
    earlier = [row["checkpoint"] for row in history if row["steps"] <= cutoff]
    lately = [row["checkpoint"] for row in history if row["steps"] > cutoff]
    if not earlier or max(lately) > max(earlier) + 0.5 or max(lately) > 0.9 * checkpoints:
        return None
    return round(history[-1]["checkpoint"])


class LeaderCallback(LearnerCallback):
    """Leads the workers: anneals, appends to `history`, and stops with the budget or at Ctrl-C."""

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
        self._bar = tqdm(
            total=100,
            desc="Learning",
            bar_format="{desc} {percentage:3.0f}% {elapsed}{postfix}",
        )
        self._warned_at = -STALL_STEPS

    def train(self) -> None:
        """Raises KeyboardInterrupt after Ctrl-C, once all is saved."""
        self._marked_steps = self._learner.model.num_timesteps
        self._marked_seconds = self._saved_seconds = self._budget.seconds_spent
        # Ctrl-C waits for a step's end, so that no half-made update is saved.
        with self._bar, deferring_interrupts() as self._interrupt:
            self._hand_out_model(self._pipes)
            self.learn()
            self._record()
            self._save()
        if self._interrupt.is_set():
            raise KeyboardInterrupt

    def _average(self, finished: list[Episode]) -> Sequence[Episode]:
        # No annealing in the first half, which also covers the time that the route took.
        share_spent = self._budget.share_spent(self.num_timesteps)
        self._annealing = self._training.tuning.annealing(share_spent)
        others = self._lead_averaging(self._pipes, finished)
        self._recent.extend(episode for episode in (*finished, *others) if episode.from_start)
        self.latest.extend((*finished, *others))
        return others

    def _on_step(self) -> bool:
        super()._on_step()
        if self.num_timesteps - self._marked_steps >= _RECORD_EVERY_STEPS:
            self._record()
        if self._budget.seconds_spent - self._saved_seconds > _SAVE_EVERY_SECONDS:
            self._save()
            self._saved_seconds = self._budget.seconds_spent
        return not (self._interrupt.is_set() or self._budget.is_spent(self.num_timesteps))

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
        self._bar.n = 100 * self._budget.share_spent(steps)
        self._bar.set_postfix_str(
            f"game score {row['score']:.0f}, checkpoint {row['checkpoint']:.0f} of "
            f"{self._checkpoints}, {steps:,} steps, {speed:,} steps/s"
        )
        stall = stalled_at(self._history, self._checkpoints)
        # An agent that keeps time goes on learning far past its games' first failures.
        is_telling = self._learner.reward.pays_for_checkpoints and self._training.timetable is None
        if is_telling and stall is not None and steps - self._warned_at >= STALL_STEPS:
            self._warned_at = steps
            warnings.warn(
                f"route progress has stalled near checkpoint {stall} of {self._checkpoints} for "
                f"{STALL_STEPS:,} steps (at step {steps:,}); the report will show that place",
                stacklevel=1,
            )
