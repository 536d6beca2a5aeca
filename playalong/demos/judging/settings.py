"""The tuned numbers of the goal-by-goal verdict. Levels are of 255."""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class JudgingSettings(Settings):
    # Finding the score line
    change: int = 16
    """The least that counts, in the game's own pixels."""
    cut: float = 0.25
    """The share of the picture that changes at a new scene, or a flash."""
    passing_steps: int = 12
    """A pixel that changes back this soon had a sprite pass over it."""
    travelled: float = 0.25
    """A row is playfield if sprites pass over this fraction of its width. Six digits take up
    less."""
    patterned: float = 0.7
    """A row is scenery, such as a brick floor, if marks have covered this fraction of its width."""
    random_games: int = 3
    random_steps: int = 500
    dying_steps: tuple[int, int] = (4, 40)
    """Before and after a lost life, between which the count of lives is redrawn."""
    clock_trials: int = 8
    clock_steps: int = 17
    """Just over a second."""
    clock_share: float = 0.75
    """A row belongs to a clock if it changes by itself in this fraction of those trials."""
    clock_width: float = 0.22
    """Fraction of the screen, on each side of what ticks, that is taken to hold the slower digits.
    That reaches from the seconds to the tens of minutes."""
    display_width: float = 0.15
    """Fraction of the screen, on each side of a mark of the score or of the count of lives, that is
    taken to belong to that display."""

    # Comparing
    samples: tuple[int, int] = (400, 1000)
    """Up to twice this many pictures are kept of the video, and of the replay."""
    thumbnail: int = 20
    same_scene: tuple[float, float] = (0.8, 8.0)
    """Thumbnails correlate this well, or differ by less than this."""
    things_thumbnail: int = 32
    """Pixels a side at which sprites are compared, where there is no score line to go by."""
    same_things: float = 0.3
    """The pixels that may differ if two such pictures agree, as a share of the video's median."""
    ink: int = 100
    """Score lines always differ if some pixel differs by this much, at full contrast."""
    ink_share: float = 0.6
    """They also differ by this fraction of the change from the run's first line to its last."""
    least_ink: int = 80
    """A smaller change than this is no new score."""
    ink_beyond_blur: int = 50
    """The last score lines differ if they do so by this much more than the clip's others that
    agree."""
    least_contrast: int = 40
    """Fainter marks are not made up to full strength, since they may be noise."""
    scenes_shown: float = 0.85
    """Fraction of the video's frames that the replay must show. Deaths and flashes need not be
    copied."""
    skipped_share: float = 0.01
    """The verdict names a stretch that the replay skips if it is this fraction of the video."""
    opening_share: float = 0.25
    """A video whose score line is never the replay's in this much of it starts mid-game."""
