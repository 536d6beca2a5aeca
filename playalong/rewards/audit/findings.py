"""What an audit finds, and the limits that it applies."""

from dataclasses import dataclass, field
from typing import Any

from playalong.core.settings import Settings


@dataclass(frozen=True)
class AuditSettings(Settings):
    resets: int = 200
    """The most resets that are compared with the video's start, since a start may be random."""
    opening_steps: int = 15
    """A video may begin this many steps after the reset."""
    opening_distance: float = 1
    """The avatar may start this many of its own sizes from where the video's does."""
    other_scenery: float = 0.03
    """With no avatar to go by, a reset that differs in this share of pixels is another level."""
    start_distance: float = 1
    """Some reset's positions must be within this many spreads of the video's first state."""
    close: float = 0.5
    """Two frames embed alike if their cosine distance is within this share of a match's."""
    compressed_frames: int = 60
    """Live frames that are compared with their compressed copies."""
    compressed_quality: float = 0.6
    """As `write_video` takes it. This is H.264's default, CRF 23."""
    compressed_alike: float = 0.5
    """The share of those frames that must embed like their copies."""
    unseen_limit: float = 0.5
    """The largest share of the video in which the featurizer may find nothing."""
    ending_limit: float = 0.2
    """The largest share of the video that may follow its subject's exit, or a freeze."""
    aimless_limit: float = 0.5
    """The share of the video's return at which idle, random or suicidal play is a cheat."""
    demonstration_needs: float = 0.5
    """The share of the video's return that a demonstration must earn, as far as it goes."""
    demonstration_lead: float = 1.5
    """A whole demonstration must earn this many times as much as aimless play."""
    own_video_needs: float = 0.8
    """The share of its first room that the video must pass. It can outrun the look-ahead."""
    fair_search_steps: int = 20_000
    """A search of this many steps passes `search_needs` of any sound first room."""
    search_needs: float = 0.25
    waiting_steps: int = 200
    """Idle steps in which the embedding must stay put. This is longer than an enemy's patrol."""
    drift_limit: float = 0.25
    """The share of those frames that may stop matching."""
    dying_steps: int = 40
    """Steps for which each action is held, to see whether it loses a life."""


@dataclass(frozen=True)
class RunResult:
    """How far a kind of run gets, averaged over its episodes."""

    name: str
    episodes: int
    reached: float
    paid: float
    first_room_share: float
    """Its return, as a share of the video's in the first room."""
    imitation_return: float
    share: float
    """Its return, from 0 for standing still to 1 for the video over as many steps."""
    time_correlation: float | None
    """Spearman's correlation of time with its return so far, less that of standing still."""


@dataclass
class Audit:
    checkpoints: int
    first_room: int
    lasting_changes: list[int]
    runs: list[RunResult] = field(default_factory=list)
    ranking: list[dict[str, Any]] = field(default_factory=list)
    """The good and bad episodes, best first: each one's `name`, `label` and `return`."""
    ambiguous: list[int] = field(default_factory=list)
    skippable: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Each is a cause of failure, followed by what to do about it."""
    notes: list[str] = field(default_factory=list)
    passed: bool = True
    verdict: str = ""
    first_room_worth: float = 0.0
    dropped: dict[str, int] = field(default_factory=dict)
    settings: AuditSettings = AuditSettings()
