"""The reward seam. One object serves the wrappers, the audit, the search and training."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from playalong.routes.branches import Branches
from playalong.routes.detections import Detector, Frames
from playalong.routes.progress import Progress
from playalong.routes.route import Route

if TYPE_CHECKING:
    from torch import nn


class Reward:
    """The base class of rewards. It follows any number of episodes along a route.

    A subclass defines `pay`. It keeps whatever it needs about an episode in `progress.memory`,
    which snapshots copy. The other methods that it may override are marked as optional.
    """

    network: "nn.Module | None" = None
    """What `learn` trains. It is saved with a run, and averaged between workers."""
    settings: Any = None
    """A dataclass whose fields the constructor takes as keywords. It is saved with a run."""
    pays_for_checkpoints = True
    """If not, training episodes have a fixed length, and do not end for want of a checkpoint."""
    needs_hints = True
    """Whether the agent is shown its place on the route, since the pay depends on the past."""
    needs_time = False
    """Whether the agent is shown the time step, since the reward depends on it."""
    follows_branches = True
    """Whether each of several videos' checkpoints must be matched too."""
    discount = 0.97
    """The agent's discount. `imitate` and `make_agent` set it. In another loop, you do."""

    def __init__(self, route: Route) -> None:
        self.route = route
        self._detector = Detector(route)
        self._branches = Branches(route) if route.branches and self.follows_branches else None
        self._episodes: dict[int, Progress] = {}

    def pay(self, episodes: Sequence[Progress]) -> Sequence[float]:
        """One reward for each episode, for the frame that it has just `seen`."""
        raise NotImplementedError(f"{type(self).__name__} needs a pay method")

    def advance(self, progress: Progress) -> None:
        """Optional: call `progress.move_to` on getting somewhere. By default, the route's rule."""
        self.route.matcher.advance(progress)

    def pay_at_end(self, progress: Progress) -> float:
        """Optional: what is added to an episode's last step."""
        return 0.0

    def revise(self, progress: Progress) -> Sequence[float] | np.ndarray:
        """Optional: once an episode has ended, what is added to each of its steps, in order."""
        return ()

    def learn(self) -> None:
        """Optional: train `network` on what `pay` has seen. Training calls it after a rollout."""

    def worth(self, checkpoints: int) -> float | None:
        """Optional: the return for this many checkpoints. Otherwise the audit plays the video."""
        return None

    def begin(self, episodes: Sequence[int], frames: Frames, lives: Sequence[int | None]) -> None:
        """Start these episodes. A first frame pays nothing."""
        begun = [Progress(lives=count) for count in lives]
        self._episodes.update(zip(episodes, begun, strict=True))
        if begun:
            self._detector.read(begun, frames)
        if begun and self._branches:
            self._branches.begin(begun, frames)

    def step(
        self, episodes: Sequence[int], frames: Frames, lives: Sequence[int | None]
    ) -> list[float]:
        """Give each of these episodes its next frame, in one batch, and return their rewards.

        `frames` are uint8 (height, width, channels), of any size, or for a route of states the
        env's observations as vectors. `lives` has None for a game
        that reports none.
        """
        batch = [self._episodes[episode] for episode in episodes]
        if not batch:
            return []
        self._detector.read(batch, frames)
        for progress, count in zip(batch, lives, strict=True):
            progress.begin_step(count)
            self._detector.follow_avatar(progress)
            self.advance(progress)
        if self._branches:
            self._branches.step(batch, frames)
        return [float(pay) for _, pay in zip(batch, self.pay(batch), strict=True)]

    @property
    def revises(self) -> bool:
        return type(self).revise is not Reward.revise

    def end(self, progress: Progress, truncated: bool) -> float:
        """What is added to an episode's last step. If `truncated`, the game could have gone on.

        It includes `progress.revisions`, which a caller that still has the steps may share out.
        """
        progress.truncated = truncated
        progress.revisions = tuple(self.revise(progress))
        return float(self.pay_at_end(progress) + sum(progress.revisions))

    def progress(self, episode: int) -> Progress:
        """The episode's state, to be read. Only the reward's own methods change it."""
        return self._episodes[episode]

    def skip_to(self, episode: int, cursor: int) -> None:
        """Count the checkpoints before `cursor` as reached, with no reward for them."""
        progress = self._episodes[episode]
        progress.cursor = progress.reached = progress.passed = cursor

    def take_up(self, episode: int, cursor: int) -> None:
        """As `skip_to`, for an episode that has just begun in the middle of a known run."""
        self.skip_to(episode, cursor)
        progress = self._episodes[episode]
        progress.position = None if math.isnan(progress.seen.x) else progress.seen[2:4]

    def point_at(self, episode: int, cursor: int) -> None:
        """Seek this checkpoint next, whatever has been reached."""
        self._episodes[episode].cursor = cursor

    def rejoin(self, episode: int, cursor: int) -> None:
        """Move an episode that had strayed, as if it had just passed the checkpoint before."""
        self._episodes[episode].move_to(cursor)
        self._episodes[episode].fell_at = None

    def wait_afresh(self, episode: int, pay_again: bool = False) -> None:
        """Restart the count of steps without a checkpoint, and optionally reward lost ground."""
        progress = self._episodes[episode]
        progress.steps_since_checkpoint = 0
        if pay_again:
            progress.reached = 0

    def clone_state(self, episode: int) -> Progress:
        return self._episodes[episode].copy()

    def restore_state(self, episode: int, state: Progress) -> None:
        self._episodes[episode] = state.copy()

    def fresh(self, route: Route | None = None) -> Self:
        """A copy with no episodes that shares this network, perhaps on a variant of its route."""
        twin = copy.copy(self)
        Reward.__init__(twin, self.route if route is None else route)
        return twin

    def held(self) -> Self:
        """As `fresh`, for an agent that is rewarded only once in every `route.hold` steps."""
        return self.fresh(self.route.held())

    def without_video(self) -> Self:
        """What workers are sent. A reward that needs the frames must take them when it is made."""
        bare: dict[str, Any] = {"frames": None, "redrawn": None}
        branches = tuple(replace(branch, **bare) for branch in self.route.branches)
        return self.fresh(replace(self.route, **bare, branches=branches))
