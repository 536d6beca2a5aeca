"""What comparing a replay's pictures with a video's came to."""

from dataclasses import dataclass, field

import numpy as np

FRAME_BY_FRAME, GOAL_BY_GOAL, BY_MOTION = "frame by frame", "goal by goal", "by motion"


@dataclass(frozen=True, eq=False)
class Parting:
    """Where the two part, and what each then shows."""

    video_frame: int
    video: np.ndarray = field(repr=False)
    replay: np.ndarray = field(repr=False)
    score_line: np.ndarray | None = field(default=None, repr=False)
    """Goal by goal, the mask of the pixels that were compared as the score line."""


@dataclass(frozen=True, eq=False)
class Verdict:
    manner: str
    matched: float
    """The share of the video that the replay shows."""
    reproduced: bool
    reason: str
    parting: Parting | None = None
    starts_mid_game: bool = False
    scenes_passed: float | None = None
    """The share of the video's scenes that the replay passes through, where nothing confirms that
    it does the same things there. It only guides the search."""
    ends_on_score: bool = False
    """Whether the replay ends on the video's last score line, and that is not its first."""

    @property
    def reported_match(self) -> float:
        """`matched`, kept below 1 for a run that did not reproduce the video."""
        return self.matched if self.reproduced else min(self.matched, 0.99)
