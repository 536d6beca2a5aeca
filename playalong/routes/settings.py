"""The tuned numbers behind a route, which are saved with it. Users adjust its `Rule` instead.

Distances are in avatar sizes and times in samples (taken each time the avatar has moved a little)
unless a field says otherwise, so that they carry over between games and clips.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings
from playalong.datasets.registration.settings import RegistrationSettings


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


@dataclass(frozen=True)
class PlanningSettings(Settings):
    sample_similarity: float = 0.75
    """A new sample is taken below this similarity to the last."""
    same_place: float = 0.75
    """Above this the video has come back to a place, and the loop can be cut."""
    opening: int = 6
    """Checkpoints of which every other is dropped, since aimless play covers them anyway."""
    respawn_gap: float = 1.5
    """A death is on the route only if it moves the avatar this far."""
    leap_similarity: float = 0.1
    """With no avatar: a frame that is less like the one before it was not walked to."""
    comeback: float = 2
    """The avatar re-entered a room where it left, so the two stays are one."""
    at_start: float = 1.5
    """The avatar is where a game begins."""
    idle_episodes: int = 3
    """Played to see what moves by itself, and so is no lasting change."""
    idle_steps: int = 120


@dataclass(frozen=True)
class MatchingSettings(Settings):
    reach: float = 1.5
    """How far the avatar can be from a thing that it has just taken."""
    leap: float = 20
    """Pixels in a step, which only a door or a death explains."""
    leap_in_sizes: float = 2
    """A new route raises `leap` to this, for a game with a large avatar."""
    unrelated: float = 0.05
    """A cosine. The throes of a death stay closer than this to where it began."""
    short_cut_steps: int = 45
    """To go on from a respawn that the video has too, before being sent back along the route."""
    together: int = 6
    """Steps. Two videos' ways that both earn within so many are taken to share that place."""
    wary_every: int = 8
    """Steps between reads of the whole frame while the avatar is faint, and may be an enemy."""
    faded_score: float = 3.0
    """A sudden fall below this may be a gem, lying where the avatar left the last room."""
    blink: int = 1
    """Steps unseen before the avatar counts as gone."""
    lost_every: int = 4
    """Steps between reads of the whole frame while it is gone."""


@dataclass(frozen=True)
class PaceSettings(Settings):
    paces: tuple[float, ...] = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20)
    """Steps a picture that are tried, beside the pace that the file's frame rate implies."""
    waypoints: int = 12
    """Frames that the simulator is steered through."""
    hold: int = 4
    """Steps between waypoints, or one picture if that is more. One action is held meanwhile."""
    seeds: int = 200
    """Resets whose places and speeds are compared with those of the video's start."""
    starts: int = 8
    """The most similar of those resets, which the search begins from."""
    beam: int = 4
    """Runs kept at each waypoint."""
    tries: int = 36
    """The most actions tried at a waypoint, from all those runs together."""
    advantage: float = 0.7
    """A pace replaces a smaller one only if its error is below this share of that one's."""
    most_error: float = 0.4
    """An error above this share of the video's own change is no evidence for any pace."""
    sure_error: float = 0.01
    """With less error than this, a pace is accepted and no larger one is tried."""
    fair_error: float = 0.06
    """With less than this, only paces up to 1.5 times as large are tried."""
    opening_frames: int = 480
    """Frames of the video that are looked at."""
    longest_repeat: int = 6
    """The most frames for which a converter may repeat a picture."""
    moving: float = 0.4
    """Repeats are counted where the change is at least this share of the video's largest."""
    repeated: float = 0.12
    """A frame is a repeat if its change is below this share of the largest on either side."""
    fewest_repeats: float = 1.4
    """Frames a picture. Fewer may be pauses in the motion, unless the file's rate implies them."""
    even: float = 0.9
    """The share of pictures that must be shown for the usual number of frames, give or take one."""
    snap: float = 0.12
    """A count of repeats this close to a whole number, or to the file's rate, is taken as that."""


@dataclass(frozen=True)
class RouteSettings(Settings):
    registration: RegistrationSettings = RegistrationSettings()
    pace: PaceSettings = PaceSettings()
    planning: PlanningSettings = PlanningSettings()
    rooms: RoomSettings = RoomSettings()
    backdrops: BackdropSettings = BackdropSettings()
    changes: ChangeSettings = ChangeSettings()
    score_line: ScoreLineSettings = ScoreLineSettings()
    matching: MatchingSettings = MatchingSettings()
