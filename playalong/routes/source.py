"""Where a route came from: its video, how that was read, and what making the route cost."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self, TypedDict

import msgspec

from playalong.datasets.registration.placement import Placement


class SavedGame(TypedDict):
    """What `gym.make` needs to make a game again."""

    id: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Pace:
    """How fast a control task's video runs."""

    steps_per_frame: float
    steps_per_picture: float
    """Steps between two frames that differ. It is larger if the file repeats frames."""
    is_measured: bool = True
    """False if no pace explained the video well. With no evidence, each picture is one step."""


@dataclass(frozen=True)
class Extension:
    """What `--explore` added to the route, by the game's own score."""

    video_score: float
    score: float
    game_steps: int
    settings: dict[str, Any]


@dataclass(frozen=True)
class Source:
    name: str = "embeddings"
    first_frame: int = 0
    """The video frame at which play starts."""
    stride: float = 1
    """Video frames between two of the route's frames."""
    placement: Placement | None = None
    """Where the game's screen is in the video."""
    registration: dict[str, Any] | None = None
    """The settings that registered the video, as a record."""
    rendering: dict[str, Any] | None = None
    """The settings of the render follower, if that located the screen instead."""
    pace: Pace | None = None
    drawn: bool = False
    """Whether the route's frames are those of a replay, and so free of compression noise."""
    start: tuple[float, float] | None = None
    """The avatar's position after a reset, as fractions of the screen's width and height."""
    lineage: list[str] = field(default_factory=list)
    """The names by which the game is known. See `playalong.games.lineage`."""
    dropped: dict[str, int] = field(default_factory=dict)
    """The number of checkpoints left out, for each reason."""
    calibrated: dict[str, float] = field(default_factory=dict)
    """The fields of the rule that were fitted to this video's embeddings."""
    beyond: Extension | None = None
    minutes: float = 0.0

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Raises a ValueError that names any field of the wrong type."""
        return msgspec.convert(fields, cls)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class Origin:
    """The game and the source in `route.json`. Converting to this checks their types."""

    game: SavedGame | None
    source: Source
