"""The tuned numbers of the search for a clip's scores. Times and effort are in emulator frames."""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class ScoringSettings(Settings):
    share: float = 0.6
    """Fraction of the remaining budget that this search may use. At 0 it is left out."""
    steady_frames: int = 8
    """A score line that lasts for less may be a sprite that is passing through it."""
    most_unseen: int = 10
    """Scores in a row that a run may have and the clip never shows. It has then gone wrong."""
    cell_frames: int = 32
    """The archive keeps one state for each stretch of this length."""
    rollout_frames: int = 160
    turn: int = 1_000
    """Effort after which the workers report what they have found."""
    slowness: float = 1.2
    """A way to a later score that takes this many times as long as the clip's is taken at once.
    Slower ones may run out of the game's own time."""
    hurry_share: float = 0.3
    """Fraction of the budget for finding faster ways than that."""
    patience: int = 60_000
    """Effort without any way, after which the search goes back. It grows with each setback."""
    setbacks: int = 5
    """The search ends once it has gone back this often without getting further."""
