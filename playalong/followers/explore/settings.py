"""The tuned numbers of the Go-Explore search, which are saved with what it finds.

Distances are in avatar sizes unless a field says otherwise.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class ArchiveSettings(Settings):
    cells_per_checkpoint: int = 80
    """With `checkpoints_kept`, this bounds the search's memory."""
    checkpoints_kept: int = 40
    takeover: float = 0.05
    """The chance, for each try, that a slower arrival replaces a cell: hazards run on a clock."""
    life_weight: float = 3.0
    """How much likelier a cell with one more life is chosen."""
    score_weight: float = 20
    """How much likelier a cell with the best score is to be chosen, under `--rank-by-score`."""
    stale_steps: float = 8
    """When a cell must be evicted, this many steps of waiting count as one try, as does
    `stale_distance`."""
    stale_distance: float = 2


@dataclass(frozen=True)
class ExplorationSettings(Settings):
    goal_steps: int = 96
    """A worker's steps between reports: long beside a message, and short beside a room."""
    doomed_steps: int = 8
    """Before a death, when it is often too late."""
    dying_steps: int = 40
    """Played on after a lost life, to get past its animation."""
    cell_pixels: int = 4
    """The side of a cell: about one step's walk."""
    wait_steps: int = 8
    """Each such wait makes a new cell, up to `most_waits`, so that timed hazards are passed."""
    most_waits: int = 8
    longest_pause: int = 32
    """With which a try may begin: about a laser's period."""
    looks: int = 4
    """Cells for one place, by its surroundings, since standing still can turn or take a thing."""
    far: float = 4
    """A checkpoint this far off lies beyond a door or a death."""
    carry_on: float = 0.7
    """The chance of then going on as the video was going."""
    aims: tuple[float, ...] = (0.4, 0.8, 0.95)
    """A try takes one of these as its share of aimed actions. Jumps need the unaimed."""
    patience: tuple[int, int] = (10, 20)
    """The range of a try's steps without a checkpoint."""
    release: float = 0.3
    """The chance, each step, that a held action ends."""
    least_move: float = 1.0
    """Pixels in two steps. Less is the detector's wobble."""
    sharpness: float = 3
    """How strongly aiming prefers the action that most often went that way."""


@dataclass(frozen=True)
class SearchSettings(Settings):
    """The first five are steps without a checkpoint, after which the search gives way."""

    skips_further: tuple[int, ...] = (2500, 7000)
    """Each doubles the look-ahead, past a misplaced checkpoint."""
    may_die: int = 10_000
    """A sped-up video can hide a death."""
    waives: int = 16_000
    """A lasting change may be false. A true key is found sooner than this."""
    waives_again: int = 4000
    """Once a score differs from the video's, its later values will too."""
    goes_back: int = 26_000
    first_retreat: int = 10
    """Checkpoints, doubled at each further retreat."""
    retreats_for_a_route: int = 2
    """After which the time is better spent on training."""
    retraced_steps: int = 200
    """When an earlier run is taken up again, the cells of its last this many steps enter the
    archive."""
    starts_per_goal: int = 8
    spread: tuple[float, float, float] = (1.3, 600, 8)
    """How far behind the frontier tries begin: at first, one more per so many steps, at most."""
    pauses: tuple[float, float] = (2000, 0.3)
    """The share of tries that begin by waiting: one per so many stalled steps, at most."""
    refit_steps: int = 200
    refit_starts: int = 24
    refit_cost: int = 20_000
    """In search steps of about the same time."""
    refit_gap: int = 15
    """Checkpoints between refits, since a second in one place teaches nothing."""
    refit_before_retreat: float = 0.8
    """The detector is refitted after this fraction of `goes_back`."""
    lost_sight: tuple[int, float] = (5000, 0.25)
    """Stalled steps, and the share of them with no avatar, that call for a refit."""
    settling_steps: int = 12
    """Waited at the end, since a game may count points a moment after they are earned."""
    archive: ArchiveSettings = ArchiveSettings()
    exploration: ExplorationSettings = ExplorationSettings()
