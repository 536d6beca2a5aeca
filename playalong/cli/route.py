"""`playalong route`."""

import time
from dataclasses import dataclass
from typing import Any

from playalong.cli.audit import describe_checkpoints
from playalong.cli.route_options import RouteOptions

EXAMPLE = "playalong route run.mp4 --env montezuma --out routes/run"
GROUPS = {
    "Common options": "env out env_arg featurizer minutes steps seed workers force json",
    "Reading the video": "start end crop steps_per_frame",
    "Checkpoints": "rule every threshold look_ahead bonus catch_up",
}


@dataclass
class Options(RouteOptions):
    minutes: float | None = None
    """The most time to spend: by default 1.5 in a game, and 20 in a control task."""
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
        f"{figures['route']}: {describe_checkpoints(figures)}"
        + (f"; the search reached {found['reached']}" if found else "")
        + f"\n{figures['audit']['verdict']}\nReport: {figures['route']}/report.html"
    )
