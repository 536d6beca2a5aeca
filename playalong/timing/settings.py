"""The tuned numbers for keeping time. They are saved with a run.

Distances are in avatar sizes, and times in the game's steps, unless a field says otherwise.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class SightSettings(Settings):
    margin: float = 0.6
    """The window in which colours are counted reaches this far beyond the avatar."""
    own_share: float = 0.6
    """A colour is the avatar's if this fraction of its pixels nearby lie within the window."""
    usual_mass: tuple[float, float] = (0.55, 1.8)
    """A window holds the avatar if it has this multiple of the avatar's usual number of pixels."""


@dataclass(frozen=True)
class EasingSettings(Settings):
    """Times are in frames."""

    tolerance: float = 0.4
    """The new run keeps this near to the original's places."""
    checks_astray: int = 3
    """It has parted from them after this many checks in a row, so that a flicker does not count."""
    event_slack: int = 16
    """It must change the score line within this time of the original."""
    missed_share: float = 0.2
    """The fraction of those changes that it may lose, where no wait brings them back."""
    least_kept: int = 20_000
    """Under sticky actions, a run that can be retimed only in part is cut, if this much is left."""
    pauses: int = 6
    """The original's first pauses, in each of which the late start is tried to be made up."""
    steps_back: tuple[int, ...] = (24, 56, 120, 250, 500, 1000)
    """Waits are tried at these times before a parting."""
    longest_wait: int = 1100
    waits: int = 12
    """The number of lengths that are tried at each."""
    least_gain: int = 48
    horizon: int = 2000
    """A wait that gets this far past the parting is taken at once."""
    lateness: int = 4
    """A place is tight if the run fails there when it is this late. 0 leaves such places alone."""
    reach: int = 96
    """The most by which a wait for an opening comes before the tight place."""
    clearance: int = 32
    """An opening must let the run get this far past the tight place."""
    opening: tuple[int, int] = (8, 24)
    """The narrowest range of waits that is an opening, and the widest that is looked for."""
    margin_waits: tuple[int, int] = (48, 400)
    """The shortest and longest. Where a shorter one would do, no gate is closing, and the wait
    would only disturb what follows."""
    most_added: tuple[int, float] = (1500, 0.25)
    """Margins are given up if their waits come to so many frames, and this share of the run so far.
    Where every hazard is tight, each wait makes others, and the game's own clock runs down."""
    effort: tuple[int, int] = (25, 300_000)
    """The search gives up after so many frames for each of the original's, and so many more."""


@dataclass(frozen=True)
class CycleSettings(Settings):
    film: int = 330
    """The length of the film that is made while standing in each room."""
    settling: int = 16
    """The film's first steps, which are left out since a room's opening does not repeat."""
    periods: tuple[int, int] = (6, 190)
    """The shortest and longest cycles. A shorter one is only an animation."""
    pixels: int = 160
    """The most pixels by which a cycle's phase is told."""
    stop_every: int = 7
    """The spacing of the places that are tested for being safe to wait at."""
    standing: float = 0.25
    """An avatar that moves less than this with no action is standing."""
    opening: int = 64
    """Steps at the start of a game during which the number of no-op frames is estimated."""


@dataclass(frozen=True)
class ClockSettings(Settings):
    astray: float = 1.25
    """The distance from the demonstration beyond which the agent is out of time."""
    astray_steps: int = 5
    """After this many steps out of time, the clock is set to where the agent is."""
    leap: float = 3
    """A move this long is into another room, or to a respawn."""
    event_slack: int = 10
    """The score line may change this long before or after the demonstration's does."""
    least_watch: int = 8
    """A hazard is watched for at least this long before its phase is believed."""
    rooms: int = 2
    """The clock may be set to this many visits before or after the furthest that was reached."""
    room_cost: float = 60
    """In setting it, a frame costs its distance, and this times the share of the room's thumbnail
    that differs."""
    visit_cost: float = 1
    """It costs this too for each visit from the furthest frame."""
    step_costs: tuple[float, float] = (0.002, 0.03)
    """For each step before that frame, and after it. Leaping ahead may skip what a door needs."""
    skipping_cost: float = 3
    """For a frame past the next change to the score line, such as on the way back from a key."""
    stop_bonus: float = 0.5
    """A frame at which the agent may wait costs this much less."""


@dataclass(frozen=True)
class TimingSettings(Settings):
    sight: SightSettings = SightSettings()
    easing: EasingSettings = EasingSettings()
    cycles: CycleSettings = CycleSettings()
    clock: ClockSettings = ClockSettings()
