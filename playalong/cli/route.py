"""`playalong route`."""

import time
from dataclasses import dataclass
from typing import Any

from playalong.cli.route_options import RouteOptions


@dataclass
class Options(RouteOptions):
    minutes: float | None = None
    """The most time to spend, 1.5 by default. What fitting leaves goes to a search."""
    steps: int | None = None
    """Game steps to search for, in place of --minutes. With a seed, this is repeatable."""
    workers: int | None = None
    """Processes that search. By default one a core, up to four."""


def run(options: Options) -> dict[str, Any]:
    started = time.monotonic()
    from playalong.workflows.route import route

    return route(**options.arguments(started))


def describe(figures: dict[str, Any]) -> str:
    found = figures["demonstration"]
    return (
        f"{figures['route']}: {figures['checkpoints']} checkpoints, {figures['first_room']} in the "
        f"first room, {len(figures['lasting_changes'])} with a lasting change"
        + (f"; the search reached {found['reached']}" if found else "")
        + f"\n{figures['audit']['verdict']}\nReport: {figures['route']}/report.html"
    )
