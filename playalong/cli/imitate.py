"""`playalong imitate`."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tyro

from playalong.agents.settings import AgentSettings
from playalong.cli.rollout import describe_scores
from playalong.cli.route_options import RouteOptions, seconds_since


@dataclass
class Options(RouteOptions):
    minutes: float | None = None
    """Time for the whole job, 20 by default."""
    steps: int | None = None
    """Agent steps, in place of --minutes. With a seed, this is repeatable."""
    start_from: Path | None = None
    """Begin with another run's agent, such as one trained on another level."""
    require_audit: bool = False
    """Stop, rather than warn, if the route fails its audit."""
    device: str = "cpu"
    """Where the agent's network runs."""
    agent: tyro.conf.OmitArgPrefixes[AgentSettings] = field(default_factory=AgentSettings)


def run(options: Options) -> dict[str, Any]:
    started = time.monotonic()
    from playalong.workflows.imitate import imitate

    return imitate(
        options.clip(),
        options.env,
        options.out,
        minutes=options.minutes,
        steps=options.steps,
        seed=options.seed,
        featurizer=options.featurizer,
        rule=options.chosen_rule(),
        settings=options.agent,
        start_from=options.start_from,
        require_audit=options.require_audit,
        device=options.device,
        force=options.force,
        seconds_already_spent=seconds_since(started),
    )


def describe(figures: dict[str, Any]) -> str:
    return (
        f"{figures['run']}: {figures['steps']:,} agent steps in {figures['minutes']:.1f} minutes\n"
        f"{describe_scores(figures)}\nReport: {figures['report']}"
    )
