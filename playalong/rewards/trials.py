"""Runs played against a reward, to see how far each gets and what it earns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from playalong.core.frames import prepare_frame
from playalong.games.adapter import NOT_DRAWN, TimeStep
from playalong.rewards.base import Reward


@dataclass
class Trial:
    """How one run went. The lists have an entry a step."""

    reached: int = 0
    pay: list[float] = field(default_factory=list)
    cursors: list[int] = field(default_factory=list)
    similarities: list[float] = field(default_factory=list)  # to the next checkpoint
    frames: dict[int, np.ndarray] = field(default_factory=dict)  # that earned each checkpoint
    seen: list[bool] = field(default_factory=list)  # whether the featurizer found anything
    terminated: bool = False  # by the game. Otherwise it could have gone on.
    end_pay: float = 0.0  # the part of the last step's pay that is for ending
    paid: int = 0  # how many checkpoints it earned

    def watch(
        self, reward: Reward, time_steps: Iterable[TimeStep], cursor: int = 0
    ) -> Iterator[TimeStep]:
        """Fill this in, passing each moment on. The first begins the episode, at `cursor`."""
        reward, route, remaining = reward.fresh(), reward.route, iter(time_steps)
        first = next(remaining)
        reward.begin([0], [route.input_of(first)], [first.lives])
        reward.skip_to(0, cursor)
        progress, self.reached = reward.progress(0), cursor
        yield first
        for time_step in remaining:
            target = route.course.embeddings[min(progress.cursor, len(route) - 1)]
            self.pay += reward.step([0], [route.input_of(time_step)], [time_step.lives])
            self.similarities.append(float(target @ progress.seen.embedding))
            self.cursors.append(progress.cursor)
            self.seen.append(bool(progress.seen.embedding.any()))
            self.reached, self.terminated = progress.reached, time_step.terminated
            if progress.earned:
                self.paid += 1
            if progress.earned and time_step.picture.size:
                small = prepare_frame(time_step.picture, route.featurizer.frame_format)
                self.frames[progress.cursor - 1] = np.array(small)
            yield time_step
        if self.pay:
            ending = reward.end(progress, time_step.over and not self.terminated)
            for back, revision in enumerate(reversed(progress.revisions), 1):
                self.pay[-back] += revision
            self.end_pay = ending - sum(progress.revisions)
            self.pay[-1] += self.end_pay


def run_trial(reward: Reward, time_steps: Iterable[TimeStep], cursor: int = 0) -> Trial:
    trial = Trial()
    for _ in trial.watch(reward, time_steps, cursor):
        pass
    return trial


def watched(frames: Iterable[np.ndarray]) -> Iterator[TimeStep]:
    """A video as a run. It has no reset and no lives, so its first frame comes twice."""
    for number, frame in enumerate(frames):
        yield from [TimeStep(np.asarray(frame))] * (1 if number else 2)


def as_played(states: np.ndarray) -> Iterator[TimeStep]:
    """States that were read from a video, as `watched` gives its frames."""
    for state in (states[0], *states):
        yield TimeStep(NOT_DRAWN, observation=state)
