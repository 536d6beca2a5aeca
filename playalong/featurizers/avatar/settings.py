"""The control featurizer's tuned numbers, which it saves.

Pixels are prepared ones, levels are of 255, and scores are log odds.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings
from playalong.featurizers.training.settings import Tuning


@dataclass(frozen=True)
class PlaySettings(Settings):
    branches: int = 5
    """Actions tried from a snapshot. Their median is the picture without the avatar."""
    look_at: tuple[int, ...] = (2, 4, 6, 8)
    """Steps of a branch, which ends at the last. Sooner, the avatar still overlaps itself."""
    switch_chance: float = 0.1
    """Probability of changing action at each step, so that turns and jumps are seen too."""
    different: int = 20
    """Levels that are more than resizing's blur."""
    largest_share: float = 1 / 16
    """A difference over more than this fraction of the screen is scrolling, or a change of room."""
    cell: int = 5
    """Pixels to a cell of the archive: about an avatar."""
    room_levels: int = 4
    """Step in mean brightness by which the archive tells rooms apart."""
    visit_cost: float = 3
    """Added to a snapshot's visits each time it is chosen."""
    sighting_refund: float = 0.1
    """Taken off for each sighting, so that fruitless starts, such as mid-fall, fade faster."""
    visits_beside_starts: float = 2
    """A new snapshot's, when starts were given, so that those are tried first."""
    least_fill: float = 0.4
    """Fraction of a sighting's box that must differ. An emptier box spans two things."""
    size_slack: float = 0.2
    """Animation may change the avatar's size by this fraction."""
    own_size_sightings: int = 100
    """In a room, for their own usual size to count there."""
    fewest_sightings: int = 10
    """Fewer are accidents."""
    refit_divisor: int = 3
    """A refit plays this many times less, as it starts where the new things are."""


@dataclass(frozen=True)
class DistortionSettings(Settings):
    """What uploading does to a picture, somewhat overdone."""

    grey_chance: float = 0.2
    shift: int = 2
    """Pixels: registration's error."""
    subpixel_chance: float = 0.5
    overlay_chance: float = 0.15
    blur_chance: float = 0.35
    blur: tuple[float, float] = (0.4, 1.0)
    mix_chance: float = 0.7
    colour_noise: float = 0.08
    """What is left of another palette after registration."""
    gain: tuple[float, float] = (0.75, 1.25)
    offset: float = 8
    noise_chance: float = 0.3
    noise: tuple[int, int] = (4, 24)
    """From compression to dithering."""


@dataclass(frozen=True)
class BatchSettings(Settings):
    played: int = 8
    """Frames as they were seen."""
    moved: int = 3
    """With the avatar pasted elsewhere, so that its place is not learnt by heart."""
    empty: int = 1
    """With no avatar, which sets the score of nowhere."""
    pasted: int = 12
    """Examples with the avatar pasted onto a video frame, whose rooms and enemies own play has not
    met."""
    most_video_frames: int = 3000
    """Kept in memory. Neighbouring frames add little."""
    video_from: float = 0.2
    """The share of a first fit on own play alone, until it can find the video's own avatar."""
    distortion: DistortionSettings = DistortionSettings()


@dataclass(frozen=True)
class LocatorSettings(Settings):
    least_reach: int = 2
    """Cells each way in a window: a step's move."""
    reach_slack: float = 0.25
    """The avatar may be larger by this fraction of a cell before the window grows."""
    nearness_bonus: float = 1.0
    """By which a peak elsewhere must beat the one near the last place."""
    rim_discount: float = 2
    """What a peak loses when a window cuts it off."""


@dataclass(frozen=True)
class TrackingSettings(Settings):
    candidates: int = 4
    """Peaks a frame: the avatar and a few things like it."""
    jump_cost: float = 7.0
    """A door or a respawn, which one sure frame cannot pay for."""
    vanish_cost: float = 3.0
    """Going and coming back is a little cheaper than a jump."""
    absent_score: float = -1.5
    """The score for no avatar in a frame. It is low, so that a faint avatar on its path is
    preferred."""
    sure_score: float = 5.0
    """The most that a frame counts, so that it cannot outvote its neighbours."""


@dataclass(frozen=True)
class ControlTuning(Tuning):
    default_steps: int = 900
    """The detector is tiny, and has settled by then."""
    learning_rate: float = 4e-3
    """High, for so few steps."""
    longest_side: int = 130
    """Pixels. It halves an Atari screen, at which the avatar is still a few pixels wide."""
    offset: float = -6
    """Added to every score, since most cells are empty."""
    grid: int = 32
    """The embedding's cells a side."""
    blur_per_avatar_size: float = 0.4
    """The spot's width, which sets how far apart checkpoints are."""
    least_blur: float = 0.7
    """In cells of the grid. A finer spot would flicker."""
    play: PlaySettings = PlaySettings()
    batch: BatchSettings = BatchSettings()
    locator: LocatorSettings = LocatorSettings()
    tracking: TrackingSettings = TrackingSettings()
