"""TemporalOT: optimal transport to the video, kept in order (Fu et al. 2024, arXiv 2410.21795).

A plan moves an episode's steps onto the video's frames at the least cost, and each step is charged
what its own part of that plan costs. The plan needs the whole episode. So a step is first charged
its distance from the frame of the same time, and that is revised when the episode ends.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from playalong.core.settings import Settings
from playalong.rewards.published import PublishedReward
from playalong.routes.progress import Progress
from playalong.routes.route import Route

_ITERATIONS = 100  # of Sinkhorn's algorithm, as in the authors' code
_LEAST_COST = 1e-4  # of standing at the start, which a video may never leave
_MOST_EXPONENT = 250  # so that no entropy, however small, leaves a row of zeros


@dataclass(frozen=True)
class TransportSettings(Settings):
    band: float = 0.12
    """How far apart in time a step and its frame may be, as a fraction of the video. The paper
    allows 10 frames in episodes of about 90."""
    context: int = 3
    """The cost of a pair is the mean over this many pairs from there on, as in the paper."""
    entropy: float = 0.01
    """The weight of the plan's entropy, as in the paper."""
    points: int = 128
    """A longer video is thinned to so many frames, and the episode alike. That bounds memory."""
    scale: float = 0.3
    """The mean reward of perfect imitation, on any embedding. The authors scale theirs by the first
    episode's cost."""
    absorbing_steps: float | None = None
    """For how many more steps an episode's last state pays. By default, the agent's horizon."""


def step_costs(distances: np.ndarray, settings: TransportSettings) -> np.ndarray:
    """Each step's mean cost under the plan, from a square matrix of steps by frames."""
    times = np.arange(len(distances))
    ahead = np.minimum(times + np.arange(settings.context)[:, None], times[-1])
    costs = distances[ahead[:, :, None], ahead[:, None, :]].mean(axis=0, dtype=float)
    is_allowed = np.abs(times[:, None] - times) <= settings.band * len(times)
    kernel = np.exp(-np.minimum(costs / settings.entropy, _MOST_EXPONENT)) * is_allowed
    of_steps = np.ones(len(times))
    for _ in range(_ITERATIONS):
        of_frames = 1 / (of_steps @ kernel)
        of_steps = 1 / (kernel @ of_frames)
    return of_steps * ((kernel * costs) @ of_frames)


class TransportReward(PublishedReward):
    """What a step costs less than it would in an episode that stands at the start.

    The paper's episodes are as long as its videos. Here an episode that ends sooner stays in its
    last state, and a longer one is compared with the video's last frame. Of several videos, the
    nearest counts.
    """

    needs_time = True
    settings: TransportSettings = TransportSettings()

    def __init__(self, route: Route, **settings: Any) -> None:
        super().__init__(route, **settings)
        videos = [video[1:] if len(video) > 1 else video for video in self.videos()]
        self._length = len(videos[0])
        self._spread_over(videos, self._length)

    def held(self) -> Self:
        twin = super().held()
        twin._spread_over(list(self._frames), self._length / self.route.hold)
        return twin

    def _spread_over(self, videos: list[np.ndarray], steps: float) -> None:
        self._stride = math.ceil(steps / self.settings.points)
        self._points = math.ceil(steps / self._stride)
        shares = np.linspace(0, 1, self._points)
        self._frames = np.array([v[np.rint(shares * (len(v) - 1)).astype(int)] for v in videos])
        idle = self._distances(self._origin[None]).repeat(self._points, axis=0)
        self._idle_costs = self._planned(idle)
        self._scale = self.settings.scale / max(float(self._idle_costs.mean()), _LEAST_COST)

    def pay(self, episodes: Sequence[Progress]) -> list[float]:
        paid = []
        for progress, row in zip(episodes, self._distances(self.embeddings(episodes)), strict=True):
            steps, rows = progress.memory.get("distances", (0, b""))
            point = min(steps // self._stride, self._points - 1)
            if steps == point * self._stride:
                rows += row.tobytes()  # which a snapshot need not copy
            progress.memory["distances"] = steps + 1, rows
            paid.append(self._scale * (self._idle_costs[point] - row[:, point].min()))
        return paid

    def revise(self, progress: Progress) -> np.ndarray:
        steps, distances = self._whole(progress)
        charged = distances.diagonal(axis1=0, axis2=2).min(axis=0)
        changes = self._scale * (charged - self._planned(distances))
        by_step = np.append(changes.repeat(self._stride), np.zeros(steps))[:steps]
        # A game that goes on after a lost life has had its earlier steps revised.
        first, progress.memory["revised"] = progress.memory.get("revised", 0), steps
        return by_step[first:]

    def pay_at_end(self, progress: Progress) -> float:
        if progress.truncated or not (horizon := self.absorbing_steps):
            return 0.0
        steps, distances = self._whole(progress)
        later = np.arange(math.ceil(5 * horizon))
        points = np.minimum((steps + later) // self._stride, self._points - 1)
        gains = (self._idle_costs - self._planned(distances))[points]
        return self._scale * float(gains @ (1 - 1 / max(1, horizon)) ** later)

    def _distances(self, embeddings: np.ndarray) -> np.ndarray:
        """(embeddings, videos, frames)"""
        return np.moveaxis(1 - self._frames @ embeddings.T, 2, 0).astype(np.float32)

    def _whole(self, progress: Progress) -> tuple[int, np.ndarray]:
        """The steps taken, and the distances of an episode that stays where it is from now on."""
        steps, rows = progress.memory.get("distances", (0, b""))
        played = np.frombuffer(rows, np.float32).reshape(-1, *self._frames.shape[:2])
        rest = self._distances(self.embeddings([progress])).repeat(self._points - len(played), 0)
        return steps, np.concatenate([played, rest])

    def _planned(self, distances: np.ndarray) -> np.ndarray:
        return min((step_costs(each, self.settings) for each in distances.swapaxes(0, 1)), key=sum)
