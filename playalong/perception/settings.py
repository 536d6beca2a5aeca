"""The tuned numbers for recognising rooms and events. A route saves them with its own.

Distances are in avatar sizes and times in samples (taken each time the avatar has moved a little)
unless a field says otherwise, so that they carry over between games and clips.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class RoomSettings(Settings):
    thumbnail: tuple[int, int] = (20, 21)
    """Width and height at which rooms are compared: walls show, and sprites hardly do."""
    changed: int = 16
    """Grey levels in a thumbnail that are more than compression noise."""
    cut_share: float = 0.15
    """If this fraction of a thumbnail changes at once, that is a cut to another screen."""
    subtle_cut_share: float = 0.04
    """Up to this share may differ within one room."""
    scrolling_share: float = 0.25
    """If this fraction of a video's frames are cuts, it scrolls and has no rooms."""
    shortest_stay: int = 3
    """Frames. Less is a flash."""
    jitter: float = 2
    """Pixels that the detector wobbles by while the avatar stands still."""
    jump: float = 1.6
    """The least move that cannot be a step."""
    jump_in_strides: float = 2.2
    """That least move, in multiples of the video's own long steps, for a clip that is sped up."""
    exit_frames: int = 4
    """Looked at before a jump, to see whether the avatar was walking out."""
    least_speed: float = 0.4
    """Pixels a frame that count as walking."""
    crossing_share: float = 0.75
    """A jump over this fraction of the avatar's range goes from one side of the screen to the
    other."""
    drift_share: float = 0.2
    """A jump that also moves sideways by this fraction of the range, and by `drift`, is a respawn
    and not a door."""
    drift: float = 1.5
    edge: float = 1.2
    """How near the screen's edge a door is."""
    same_room: float = 0.65
    """The likeness above which a game's frame shows a video's room."""
    rival_margin: float = 0.03
    """By how much a room may trail, or must lead, the one before it."""
    contrast_floor: float = 15.0
    """Grey levels, so that two nearly black rooms are not told apart by noise."""


@dataclass(frozen=True)
class BackdropSettings(Settings):
    frames: int = 40
    """Frames sampled evenly from each visit to a room."""
    contrast: int = 20
    """Grey levels."""
    steady: float = 0.9
    """A pixel is steady if it has its usual level in this fraction of the sampled frames."""
    least_share: float = 0.003
    """Two rooms must differ in this fraction of the screen. Less may be a key, or an enemy at
    rest."""
    least_share_in_a_stay: float = 0.1
    """That fraction while the avatar has crossed no edge. Less may be a pit that has opened."""
    votes: int = 48
    """Pixels looked at for each pair of rooms."""
    majority: float = 0.7


@dataclass(frozen=True)
class ChangeSettings(Settings):
    window: int = 16
    """Samples compared on each side of a change. An enemy comes back within that."""
    fewest_samples: int = 3
    """In which a pixel must be uncovered, on each side."""
    cleared_share: float = 0.8
    """A thing has gone if this fraction of its pixels clear. One that moves aside clears about
    half."""
    fewest_for_arrivals: int = 10
    """More for a thing that appears, which may be an enemy walking in."""
    contrast: int = 30
    """Grey levels. Less may be compression."""
    noise_share: float = 0.6
    """A change's pixels may vary, before and after together, by this fraction of its contrast."""
    fewest_pixels: int = 4
    steady: float = 0.85
    """Fraction of the frames before and after that must agree, so that a laser is not an event."""
    cover: float = 0.6
    """How far from its centre the avatar hides pixels, before a margin of two."""
    touch: float = 1.8
    """In covers: the avatar was near enough to have made the change."""
    shown: float = 0.6
    """How far from before to after a game's pixels must have gone."""


@dataclass(frozen=True)
class ScoreLineSettings(Settings):
    contrast: int = 25
    """Grey levels. Digits are thin, and fainter than a key once shrunk."""
    fewest_pixels: int = 2
    window: int = 12
    """Samples for which the old value must stay away."""
    steady: float = 0.85
    """Fraction of those samples in which it must."""
    unlike: float = 0.4
    """A value differs from the old one if it is this fraction of the change's size away from it."""
    clock_rate: float = 1 / 12
    """Changes a sample above which a row is a clock, if there are `fewest_ticks`."""
    fewest_ticks: int = 8
    trusted_share: float = 0.3
    """Fraction of a change's pixels that must lie outside clocks and the count of lives."""
    widest_clock: float = 0.5
    """A clock is at most this fraction of the screen wide. A wider change is new scenery."""
    door_share: float = 0.2
    """A row's change counts as points for entering a room only if it changes at no more than this
    fraction of the doors."""
    redrawn: float = 0.35
    """Once the score differs from the video's, this fraction of a change's pixels must be seen to
    change."""
