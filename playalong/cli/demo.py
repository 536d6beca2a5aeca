"""`playalong demo`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from playalong.cli.rollout import describe_scores

EXAMPLE = "playalong demo --env zelda"


@dataclass
class Options:
    env: str = "montezuma"
    """montezuma, or a game with a solver, such as zelda."""
    out: Path | None = None
    """The folder to write. By default runs/demo, or the next free name after it."""
    minutes: float | None = None
    """Time for the whole job. By default it stops once the agent completes the route reliably."""
    steps: int | None = None
    """Agent steps, in place of --minutes. With a seed, this is repeatable."""
    seed: int = 0
    """Seeds everything that is random."""
    force: bool = False
    """Replace an earlier run."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    from playalong.workflows.demo import demo

    return demo(**{key: value for key, value in asdict(options).items() if key != "json"})


def describe(figures: dict[str, Any]) -> str:
    rate = "door_rate" if "door_rate" in figures else "win_rate"
    feat = "wins" if rate == "win_rate" else "takes the key and opens the door"
    return (
        f"After {figures['minutes']:.1f} minutes, with no game reward, the agent {feat} in "
        f"{figures[rate]:.0%} of episodes.\n{describe_scores(figures)}\n"
        f"Video: {figures['video']}\nReport: {figures['report']}"
    )
