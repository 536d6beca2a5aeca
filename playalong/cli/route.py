"""`playalong route`."""

from dataclasses import dataclass
from typing import Any

from playalong.cli.route_options import RouteOptions


@dataclass
class Options(RouteOptions):
    minutes: float | None = None
    """The most time to spend, 1.5 by default. What fitting leaves goes to scouting the route."""
    steps: int | None = None
    """Game steps to scout for, in place of --minutes. With a seed, this is repeatable."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.route import route

    return route(
        options.clip(),
        options.env,
        options.out,
        featurizer=options.featurizer,
        rule=options.chosen_rule(),
        minutes=options.minutes,
        steps=options.steps,
        seed=options.seed,
        force=options.force,
    )


def describe(figures: dict[str, Any]) -> str:
    scouting = figures["source"].get("scouting")
    return (
        f"{figures['route']}: {figures['checkpoints']} checkpoints, {figures['first_room']} in the "
        f"first room, {len(figures['lasting_changes'])} with a lasting change"
        + (f"; the search reached {scouting['reached']}" if scouting else "")
        + f"\n{figures['audit']['verdict']}\nReport: {figures['route']}/report.html"
    )
