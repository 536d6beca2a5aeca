"""Following several episodes along one route, featurizing their frames in one batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playalong.datasets.preprocess import FrameFormat, prepare_frames
from playalong.featurizers.control import ControlFeaturizer
from playalong.routes.course import unit_length
from playalong.routes.progress import Progress, advance
from playalong.routes.route import Route


@dataclass(frozen=True)
class Sights:
    """What a route makes of a batch of frames."""

    embeddings: np.ndarray
    grey: np.ndarray
    positions: np.ndarray  # NaN where the featurizer cannot place the avatar


def look(route: Route, stacks: np.ndarray) -> Sights:
    """Read stacks of prepared frames."""
    featurizer = route.featurizer
    if isinstance(featurizer, ControlFeaturizer):
        positions = featurizer.locate(stacks)
        embeddings = featurizer.embed_positions(positions)
    else:
        positions, embeddings = np.full((len(stacks), 2), np.nan), featurizer.embed(stacks)
    grey = prepare_frames(stacks[:, -1], FrameFormat(stacks.shape[3], stacks.shape[2], grey=True))
    return Sights(unit_length(embeddings - route.course.mean), grey[..., 0], positions)


def pay(route: Route, progress: Progress, sights: Sights, row: int, lives: int | None) -> float:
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
        sights = look(self.route, newest)
        rewards = [
            pay(self.route, self.progress[index], sights, row, lives[row])
            for row, index in enumerate(rows)
        ]
        return np.array(rewards), sights
