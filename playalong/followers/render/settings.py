"""The tuned numbers of the rendering follower.

Levels are of 255. Effort is in emulator frames. A mismatch of 1 is one pixel that differs by twice
the tolerance. Bits are minus the log of a rough probability.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings
from playalong.followers.render.loose.settings import BeamSettings
from playalong.followers.render.scoring.settings import ScoringSettings


@dataclass(frozen=True)
class RenderSettings(Settings):
    # Registration
    idle_frames: int = 400
    """The latest start. No-op starts take up to 30 steps of 4 frames, and people dawdle."""
    lead_in: tuple[int, int] = (100, 32)
    """Where no idle instant looks like the first picture: actions tried, and frames of each."""
    opening_pictures: int = 600
    """How far into the clip the game's opening may lie: room for a title card."""
    start_pictures: int = 3600
    """How far into the clip a game may begin, after pictures that only look like its opening."""
    opening_tolerance: float = 30.0
    """For telling those apart in a lossy clip."""
    opening_shots: int = 6
    """Shots searched for the screen, at about a second each."""
    sure_correlation: float = 0.9
    """The search for the screen stops at this correlation between edges."""
    least_correlation: float = 0.6
    """Other games and other rooms score about 0.5."""
    fitted_frames: int = 4
    """The most frames that the lens is fitted to, of which the best is kept."""
    border_gain: float = 0.05
    """The screen is placed without its black border if that raises the correlation by this much."""
    steady_share: float = 0.9
    """What the clip shows in this fraction of its pictures, and the opening never does, is taken
    for the other emulator's doing or a mouse pointer, and is ignored."""
    same_colour: float = 6.0
    """Codecs move flat colours by less than this, so the palette is then the game's own."""
    palette_pictures: int = 16
    """How often a changed palette is refitted, as rooms bring new colours."""

    # Comparing pictures
    chroma_weight: float = 0.5
    """Codecs keep colour far worse than luma."""
    exact_tolerance: float = 3.0
    """For lossless clips: rounding only."""
    least_tolerance: float = 10.0
    """For lossy clips, whose still frames are much cleaner than the next moving one."""
    first_tolerance: float = 20.0
    """Until noise has been measured. The first frame is a key frame, and flatters the codec."""
    most_tolerance: float = 40.0
    """Above this a missing sprite would pass for noise."""
    noise_pictures: int = 60
    """The tolerance follows this many pictures, as noise differs from screen to screen."""
    noise_quantile: float = 0.8
    """The tolerance is this quantile of those frames' largest differences. Frames above it get a
    brief second look."""
    outlier: float = 1.8
    """Tolerances beyond which a difference is left out of the noise, with its surroundings."""

    # Search
    debt_decay: float = 0.8
    """A picture's share of the debt that is left at the next. Noise fades; an error stays."""
    margin: float = 1.5
    """Debt above a picture's best at which a candidate is dropped."""
    patience: float = 100.0
    """Effort spent on a debt of 1, growing with its square. About one try of every action."""
    first_patience: int = 16_000
    """The most for one picture, before seeing whether the run falls back into step anyway."""
    patience_growth: float = 1.4
    """That limit is multiplied by this for each further frame at which the run stays out of
    step."""
    most_patience: int = 150_000
    """Effort after which a difference is put up with: half a minute."""
    depth_weight: float = 1.0
    """Bits for each doubling of how far back a repair looks. Less is wasteful, more is blind."""
    near_frames: int = 20
    """Most errors show within this many frames."""
    near_share: float = 0.35
    """Fraction of a repair's effort that is kept for the last few frames, however unlikely their
    moves."""
    start_share: float = 0.25
    """Kept for other moments at which the clip may start, as a still opening hides which."""
    odd_gap_debt: float = 24.0
    """For a jump in time that the camera does not explain, which often just hides an error. It
    falls as such jumps turn out to be common."""
    stale_bits: float = 2.0
    """For a state that only recombines bytes of the picture's other states."""
    fleeting_bits: float = 4.5
    """For one that differs from another only in bytes whose differences have come to nothing."""
    aside_bits: float = 1.5
    """For states off the best path, so that single edits of it are tried before double ones."""
    twin_bits: float = 0.5
    """Added whenever a state turns out to lead where another did; most differences are fleeting."""
    most_twin_bits: float = 4.0
    """A held fire button is such a twin until it matters, so twins are only put off."""
    fire_frames: int = 16
    """After which a held fire button is guessed to have been let go."""
    window: int = 400
    """Pictures that can still be revised. It bounds memory."""
    width: int = 160
    """States kept for a picture. It bounds memory."""
    most_twins: int = 48
    """Kept beside those."""
    longest_wait: int = 300
    """Frames that one picture may stand for, where a writer merged frames and lost their time."""
    resume_pictures: int = 200
    """Decoded again on resuming, so that the error that ended a run can be repaired."""
    long_stretch: int = 1000
    """Pictures in a row, after which a stall is tried again with finer moves."""
    redone_pictures: int = 700
    """That try begins this long before the stall."""
    lost_pictures: int = 60
    """Unmatched pictures in a row after which the search stops."""

    next_game_effort: int = 5_000
    """Effort without a further picture shown, after which it looks for the start of a new game."""
    next_game_frames: tuple[int, int] = (16, 600)
    """How far ahead it looks: while its own game goes on, and once that is over."""

    # Choosing the camera
    race_pictures: int = 50
    """Changing pictures that a camera must pass. A wrong one rarely passes 20."""
    race_effort: int = 32_000
    """Effort before giving up on every camera: about ten seconds."""
    race_bonus: int = 400
    """More effort for each changing picture that the leader has passed."""
    final_effort: int = 3_000
    """What a similar camera gets, beyond the winner's effort, to go as far."""
    freedom_cost: float = 0.02
    """For each gap that a camera allows, as a share of its residual: freedom fits noise."""

    # Verdict
    shown_mismatch: float = 3.0
    """The most that a picture may differ and count as shown."""
    reproduced_share: float = 0.98
    """Leaves room for a codec's worst frames."""
    lasting_pictures: int = 12
    """A difference that stays in one place this long is no noise."""
    lasting_mismatch: float = 1.0
    """The most that may stay. A codec leaves its errors in still areas, but only faint ones."""

    # Handing over
    stall: tuple[int, float, int] = (20_000, 0.15, 300_000)
    """Effort without a further picture shown, after which the beam takes over: at least, as a
    share of the budget left, and at most."""
    back_off: int = 60
    """Frames before the last picture shown, from which it does. Errors show late."""
    passes: tuple[float, ...] = (0.2, 0.6, 1.0)
    """Each pass of the beam gets this share of the budget left. An easy clip needs one."""
    beam: BeamSettings = BeamSettings()
    scoring: ScoringSettings = ScoringSettings()
