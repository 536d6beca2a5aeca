"""The one rule for ending an episode before the game does, in wrappers, training and judging."""

from dataclasses import dataclass
from typing import Literal

from playalong.routes.progress import Progress

GAME_OVER, TIME_LIMIT = "game over", "time limit"
LIFE_LOST, ROUTE_COMPLETE, STALLED = "life lost", "route complete", "stalled"
PAUSED, OUT_OF_TIME = "paused", "out of time"
FatalDeaths = Literal["never", "off_route", "always"]


@dataclass(frozen=True)
class Endings:
    deaths: FatalDeaths = "never"
    """Which lost lives end an episode. `off_route` means those that the video does not have."""
    last_checkpoint: int | None = None
    """If given, an episode ends `last_steps` after it has passed this many checkpoints."""
    last_steps: int = 0

    def of(self, progress: Progress, patience: float | None) -> str:
        """Why the episode ends at this step, or "" if it goes on.

        It has stalled after `patience` steps without a checkpoint.
        """
        fatal = {"never": False, "always": progress.life_lost, "off_route": progress.died_off_route}
        waited = progress.steps_since_checkpoint
        if fatal[self.deaths]:
            return LIFE_LOST
        if progress.cursor == self.last_checkpoint and waited >= self.last_steps:
            return ROUTE_COMPLETE
        return STALLED if patience is not None and waited >= patience else ""
