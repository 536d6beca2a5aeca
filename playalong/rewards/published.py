"""What the rewards that ours is compared with share. They pay by embeddings, not by checkpoints."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from playalong.rewards.base import Reward
from playalong.routes.checkpoints import centred
from playalong.routes.pace import interpolated
from playalong.routes.progress import Progress
from playalong.routes.route import Route

_MOST_DISCOUNT = 0.999  # at 1, an ending would be worth an infinite amount


class PublishedReward(Reward):
    """Keyword arguments change the fields of its `settings`."""

    pays_for_checkpoints = False
    needs_hints = False
    compares_directions = True
    """Whether it takes the route's centred unit vectors. If not, the featurizer's own outputs."""

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route)
        self.settings = replace(self.settings, **settings)
        self._origin = route.course.origin + (not self.compares_directions) * route.course.mean

    @property
    def absorbing_steps(self) -> float:
        """What staying in a state for ever is worth to the agent, in steps.

        With fewer, it would die to escape a cost. With more, it would die to collect a reward.
        """
        given = getattr(self.settings, "absorbing_steps", 0)
        discount = min(self.discount, _MOST_DISCOUNT)
        return discount / (1 - discount) if given is None else given

    def embeddings(self, episodes: Sequence[Progress]) -> np.ndarray:
        """Where a frame shows nothing, the last that showed something stands in."""
        if self.compares_directions:
            shown = [progress.last_seen for progress in episodes]
        else:
            for progress in episodes:
                if progress.features.any():
                    progress.memory["features"] = progress.features
            shown = [progress.memory.get("features") for progress in episodes]
        return np.array([self._origin if each is None else each for each in shown])

    def transitions(self, episodes: Sequence[Progress]) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's embedding before this step, and after it. Call it once a step."""
        after = self.embeddings(episodes)
        before = [p.memory.get("before", now) for p, now in zip(episodes, after, strict=True)]
        for progress, now in zip(episodes, after, strict=True):
            progress.memory["before"] = now
        return np.array(before), after

    def videos(self) -> list[np.ndarray]:
        """Each video's embeddings, less frames that show nothing. Call it in the constructor."""
        route, course = self.route, self.route.course
        filmed = [way for way in (route, *route.branches) if way.frames is not None]
        videos = [self._embedded(way) for way in filmed]
        if self.compares_directions:
            videos = [centred(video, course.mean) for video in videos]
        shown = [video[video.any(axis=1)] for video in videos if video.any()]
        checkpoints = np.vstack([course.origin, course.embeddings])
        return shown or [checkpoints + (not self.compares_directions) * course.mean]

    def _embedded(self, way: Route) -> np.ndarray:
        if way.states is not None and (reader := self.route.reader) is not None:
            return reader.embed_states(way.states)
        if (avatar := self.route.avatar) is not None:
            return avatar.embed_positions(avatar.track(way.frames))
        embeddings = self.route.featurizer.featurize(way.frames)
        pace = way.source.pace
        return embeddings if pace is None else interpolated(embeddings, pace.steps_per_picture)


class StateReward(PublishedReward):
    """Pays at every step for the state reached. Its settings have `absorbing_steps`.

    The papers' episodes all have one length, and a game's do not. So the last state is paid for
    that many steps more; otherwise it would pay to die early, or to put off winning.
    """

    def value(self, episodes: Sequence[Progress]) -> np.ndarray:
        raise NotImplementedError

    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        paid = (self.settings.scale * self.value(episodes)).tolist()
        for progress, pay in zip(episodes, paid, strict=True):
            progress.memory["last_pay"] = pay
        return paid

    def pay_at_end(self, progress: Progress) -> float:
        steps = 0 if progress.truncated else self.absorbing_steps
        return steps * progress.memory.get("last_pay", 0.0)


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
