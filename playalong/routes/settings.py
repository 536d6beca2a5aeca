"""The tuned numbers behind a route, which are saved with it. Users adjust its `Rule` instead.

Distances are in avatar sizes and times in samples (taken each time the avatar has moved a little)
unless a field says otherwise, so that they carry over between games and clips.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings
from playalong.datasets.registration.settings import RegistrationSettings
from playalong.games.filtering import FilterSettings
from playalong.perception.settings import (
    BackdropSettings,
    ChangeSettings,
    RoomSettings,
    ScoreLineSettings,
)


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
    last_strictness: float = 0.5
    """For a focused featurizer, whose embedding may match a step short of a door. No later
    checkpoint draws the agent through the last one, so that must be matched more closely."""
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
    last_strictness: float = 0
    """The last checkpoint's threshold is this fraction of the way from the rule's to 1. A new route
    takes it from `PlanningSettings`."""
    blink: int = 1
    """Steps unseen before the avatar counts as gone."""
    lost_every: int = 4
    """Steps between reads of the whole frame while it is gone."""


@dataclass(frozen=True)
class PaceSettings(Settings):
    paces: tuple[float, ...] = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20)
    """Steps a picture that are tried, beside the pace that the file's frame rate implies."""
    pictures: int = 40
    """The video's first pictures, whose likelihood is measured."""
    prior: float = 0.4
    """Nats a picture in favour of one step a picture, and of the pace of the file's frame rate."""
    thinned: float = 4
    thinned_prior: float = 1
    """If the frame rate implies more steps than `thinned`, this is added for that pace and any
    larger. A reader makes large moves seem smaller, which would favour a smaller pace."""
    filter: FilterSettings = FilterSettings(replays=False)
    hopeless: float = 25
    """Nats by which a pace may fall behind the best before it is given up."""
    fair_misfit: float = 2
    """With a larger misfit no pace explains the video. With less, only paces up to twice the best
    are tried."""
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
