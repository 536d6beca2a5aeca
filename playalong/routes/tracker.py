"""Following several episodes along one route, featurizing their frames in one batch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playalong.datasets.preprocess import prepare_frames, to_grey
from playalong.featurizers.control import ControlFeaturizer
from playalong.routes.course import unit_length
from playalong.routes.progress import Progress, advance
from playalong.routes.route import Route

LEAP = 20  # prepared pixels in a step, which only a door or a death explains


@dataclass(frozen=True)
class Sights:
    """What a route makes of a batch of frames."""

    embeddings: np.ndarray
    grey: np.ndarray
    positions: np.ndarray  # NaN where the featurizer cannot place the avatar


def look(route: Route, stacks: np.ndarray, near: Sequence[np.ndarray | None] = ()) -> Sights:
    """Read stacks of prepared frames. `near` is where each one's avatar was last seen."""
    featurizer = route.featurizer
    if isinstance(featurizer, ControlFeaturizer):
        positions = featurizer.locate(stacks, near)
        embeddings = featurizer.embed_positions(positions)
    else:
        positions, embeddings = np.full((len(stacks), 2), np.nan), featurizer.embed(stacks)
    if route.rule.centre or not isinstance(featurizer, ControlFeaturizer):
        embeddings = unit_length(embeddings - route.course.mean)
    return Sights(embeddings, to_grey(stacks[:, -1]), positions)


def pay(route: Route, progress: Progress, sights: Sights, row: int, lives: int | None) -> float:
    if not math.isnan(sights.positions[row, 0]):
        before, progress.position = progress.position, sights.positions[row]
        progress.leapt |= before is None or math.dist(before, progress.position) > LEAP
    return advance(
        route.course, route.rule, progress, sights.embeddings[row], sights.grey[row], lives
    )


class Tracker:
    """The progress, and the recent frames, of `count` episodes."""

    def __init__(self, route: Route, count: int) -> None:
        self.route = route
        self.progress = [Progress() for _ in range(count)]
        featurizer = route.featurizer
        shape = (count, featurizer.frame_stack, *featurizer.frame_format.shape)
        self.stacks = np.zeros(shape, np.uint8)

    def begin(self, index: int, frame: np.ndarray, lives: int | None = None) -> None:
        """Start an episode. Its first frame pays nothing."""
        self.progress[index] = Progress(lives=lives)
        self.stacks[index] = prepare_frames([frame], self.route.featurizer.frame_format)

    def step(
        self, indices: Sequence[int], frames: Sequence[np.ndarray], lives: Sequence[int | None]
    ) -> tuple[np.ndarray, Sights]:
        """Give each of these episodes its next frame; return their pay."""
        newest = prepare_frames(frames, self.route.featurizer.frame_format)[:, None]
        rows = list(indices)
        if self.stacks.shape[1] > 1:
            newest = np.concatenate([self.stacks[rows, 1:], newest], axis=1)
        self.stacks[rows] = newest
        sights = look(self.route, newest, [self.progress[index].position for index in rows])
        rewards = [
            pay(self.route, self.progress[index], sights, row, lives[row])
            for row, index in enumerate(rows)
        ]
        return np.array(rewards), sights
