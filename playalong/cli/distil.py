"""`playalong distil`."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

EXAMPLE = "playalong distil runs/first --out runs/plain"


@dataclass
class Options:
    run: tyro.conf.Positional[Path]
    """A folder from `playalong imitate`."""
    out: Path
    """The folder to write."""
    minutes: float | None = None
    """Time for the whole job, 15 by default."""
    steps: int | None = None
    """Game steps, in place of --minutes. With a seed, this is repeatable."""
    env: str | None = None
    """The game, if not the one that the run names."""
    featurizer: str | None = None
    """module:name of your own featurizer, if that is what the run was made with."""
    reward: str | None = None
    """module:name of your own reward, if that is what the run was made with."""
    seed: int = 0
    """Seeds everything that is random."""
    workers: int | None = None
    """Processes, of which one trains and the rest play. By default one a core, up to four."""
    device: str = "cpu"
    """Where the network trains."""
    force: bool = False
    """Replace an earlier distilled agent."""
    json: bool = False
    """Print the figures as one JSON object."""


def run(options: Options) -> dict[str, Any]:
    started = time.monotonic()
    from playalong.workflows.distil import distil

    given = {key: value for key, value in vars(options).items() if key != "json"}
    return distil(**given, seconds_already_spent=time.monotonic() - started)


def describe(figures: dict[str, Any]) -> str:
    return (
        f"{figures['run']}: {figures['steps']:,} steps in {figures['minutes']:.1f} minutes; "
        f"`playalong rollout` scores it\nStable-Baselines3: {figures['policy']}\n"
        f"ONNX: {figures['onnx']}"
    )
