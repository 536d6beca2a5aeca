"""The parts of `route.json` that a route keeps as plain dictionaries, and their types."""

from typing import Any, Required, TypedDict

import msgspec


class _Game(TypedDict):
    id: str
    arguments: dict[str, Any]


class _Search(TypedDict, total=False):
    seed: Required[int]
    reached: int
    game_steps: Required[int]


class _Pace(TypedDict):
    steps_per_frame: float
    steps_per_picture: float
    is_measured: bool


class _Source(TypedDict, total=False):
    name: str
    first_frame: int
    stride: float
    start: list[float]
    placement: dict[str, float]
    dropped: dict[str, int]
    calibrated: dict[str, float]
    scouting: _Search
    lineage: list[str]
    pace: _Pace


class _Description(TypedDict):
    game: _Game | None
    source: _Source


def checked(saved: dict[str, Any]) -> dict[str, Any]:
    """`game` and `source`, whole. A wrong type in them raises a ValueError that names it."""
    msgspec.convert(saved, _Description)
    return {"game": saved["game"], "source": saved["source"]}
