"""Bringing the description of an older saved thing up to today's format, one version at a time.

A migration changes only the description in memory. The user's files stay as they are.
"""

from collections.abc import Callable
from typing import Any

Description = dict[str, Any]

FORMAT_VERSIONS = {
    "dataset": 1,
    "demonstration": 1,
    "featurizer": 2,
    "route": 3,
    "run": 3,
    "search": 3,
    "sweep": 2,
    "projection": 1,
    "export": 1,
    "distilled": 1,
    "inverse": 1,
}


def _route_from_1(route: Description) -> None:
    route["rule"].setdefault("catch_up", 0)


def _route_from_2(route: Description) -> None:
    """A route held the search's run. `demos.saved` reads that as a demonstration."""
    route["own_run"] = route["source"].pop("scouting", None)


def _request_from_1(saved: Description) -> None:
    saved["request"] = {"reward": "checkpoints", "follower": "auto", **saved["request"]}


def _request_from_2(saved: Description) -> None:
    """The user's code was known by a checksum of its bytecode. Now only its name can be checked."""

    def has_checksum(identity: Any) -> bool:
        return isinstance(identity, int) or (
            isinstance(identity, list) and any(map(has_checksum, identity))
        )

    contents = saved["request"].get("contents", {})
    for name in ("featurizer", "reward", "follower"):
        if has_checksum(contents.get(name)):
            del contents[name]


def _run_from_1(run: Description) -> None:
    _request_from_1(run)
    run["settings"]["cloning"] = not run["settings"]["true_start_only"]


def _run_from_2(run: Description) -> None:
    """An agent must see and play as it did. Training goes on under today's settings."""
    _request_from_2(run)
    tuning = run.get("tuning", {})
    unseen = {"embedding": 0, "avatar_views": (), "shows_time": False}
    observation = {**unseen, **tuning.get("observation", {})}
    play = {"moves": 0, **tuning.get("play", {"sharpness": 1, "stuck_sharpness": 1})}
    run["tuning"] = {"observation": observation, "network": tuning.get("network", {}), "play": play}


_MIGRATIONS: dict[tuple[str, int], Callable[[Description], None]] = {
    ("route", 1): _route_from_1,
    ("route", 2): _route_from_2,
    ("search", 1): _request_from_1,
    ("search", 2): _request_from_2,
    ("run", 1): _run_from_1,
    ("run", 2): _run_from_2,
}


def migrate(kind: str, description: Description) -> None:
    """Change `description` in place. Its `format_version` still says how it was saved."""
    for version in range(description["format_version"], FORMAT_VERSIONS[kind]):
        if (migration := _MIGRATIONS.get((kind, version))) is not None:
            migration(description)
