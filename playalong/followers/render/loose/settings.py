"""The tuned numbers of the beam search.

Levels are of 255, and effort is in emulator frames. One sprite far from its place costs about 60.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class BeamSettings(Settings):
    # Cost
    tolerance: float = 20.0
    """For a lossy clip. Noise cannot be measured without a run that matches."""
    contrast: float = 24.0
    """Beyond the tolerance, at which a pixel counts in full: a dim sprite matters as much."""
    levels: int = 4
    """Levels of the image pyramid. The coarsest has cells a fifth of the screen wide."""
    evenness: float = 0.7
    """At 1 a bullet would cost as much as a boss, and at 0 things would cost by their area."""
    knee: float = 300.0
    """Beyond this, cost grows by its logarithm: a wrong room is simply wrong."""

    # Goals
    still_frames: int = 56
    """For which a change must last. Patrols pause for less."""
    goal_frames: int = 240
    """For which a goal is pursued, since a run may be late."""
    goal_pixels: int = 4
    goal_cost: float = 50.0
    forgiven: float = 0.25
    """The weight of a goal where one was missed before: a wrong score stays wrong."""

    death_cost: float = 100.0
    """For each life that is lost while out of step, until a repair has failed to save it."""
    restless: tuple[float, float] = (0.12, 0.5)
    """A pixel is ignored if, by a mean that forgets at this rate, it changes in this share of
    pictures: a flashing thing that is out of phase would drown the rest."""

    # Search
    least_gap: int = 8
    """Frames between the pictures that are compared, so that an action has time to show."""
    width: int = 24
    alike: int = 6
    """States kept with one picture. Speed and aim show only later."""
    decay: float = 0.7
    """Decay of a state's accumulated cost from one frame to the next."""
    tries: tuple[int, int] = (24, 600)
    """The fewest and most for a picture. The budget decides."""
    first_share: float = 0.4
    """Fraction of the budget for passing each frame once. Repairs get the rest."""
    tempo: float = 6.0
    """The cost of a gap of twice the pace, or none."""
    in_step: float = 1.0
    """A cost below this is noise."""

    # Repairs
    grace_frames: int = 32
    """For which the cost must stay up to call for a repair."""
    rise: tuple[float, float] = (8.0, 0.3)
    """And by how much: at least, and as a share of its usual level."""
    repair_share: float = 0.2
    """Fraction of the remaining budget that a missed goal may use."""
    repairs: int = 60
    """The most for one."""
    depths: tuple[int, ...] = (64, 128, 96, 256, 128, 512)
    """Frames that a repair goes back, in turn."""
    overtime_frames: int = 1200
    """For which a thinned clip waits at a grave loss: enough to cross a room, or to die in it."""
    temperature: float = 4.0
    """Noise in a repair's choice of states, so that each takes another way."""

    # Finding the pace
    paces: tuple[int, ...] = (1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 40)
    dated_paces: int = 3
    """Also raced: the whole numbers that best fit whatever moves by itself."""
    heats: tuple[tuple[int, int], ...] = ((10, 4), (32, 1))
    """For each: how many changing pictures are passed, and how many paces go on."""
