"""`playalong imitate`."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tyro

from playalong.agents.settings import AgentSettings
from playalong.cli.rollout import describe_scores
from playalong.cli.route_options import RouteOptions

EXAMPLE = "playalong imitate run.mp4 --env montezuma --out runs/first"
GROUPS = {
    "Common options": "env out env_arg minutes steps seed workers device force json",
    "The method": "recipe featurizer reward follower algorithm observe protocol start_from "
    "ignore_audit set",
    "What helps the agent": "reward_only cloning true_start_only explore game_reward_weight",
    "Reading the video": "start end crop steps_per_frame",
    "Checkpoints": "rule every threshold look_ahead bonus catch_up",
    "The learner": "envs steps_per_update batch_size epochs learning_rate gamma gae_lambda entropy "
    "epsilon buffer_size patience death_penalty",
}


@dataclass
class Options(RouteOptions):
    recipe: Literal["auto", "paper", "game", "state", "pixels"] = "auto"
    """A set of featurizer, search, reward and learner. auto plays a little to choose one."""
    minutes: float | None = None
    """Time for the whole job. By default, training stops once the agent completes the route
    reliably, or after 20 minutes."""
    steps: int | None = None
    """Agent steps, in place of --minutes. With a seed, this is repeatable."""
    start_from: Path | None = None
    """Begin with another run's agent, such as one trained on another level."""
    ignore_audit: bool = False
    """Train although the reward failed its audit."""
    device: str = "cpu"
    """Where the featurizer is fitted, and the agent's network runs."""
    # With a default instance, every algorithm would get ppo's steps_per_update.
    settings: tyro.conf.OmitArgPrefixes[AgentSettings] = field(kw_only=True)
    """How the agent is trained."""


def run(options: Options) -> dict[str, Any]:
    started = time.monotonic()
    from playalong.workflows.imitate import imitate

    return imitate(**options.arguments(started))


def describe(figures: dict[str, Any]) -> str:
    helps = {**figures["used"], "the env's reward": figures["game_reward_weight"]}
    policy = "takes " + figures["observes"].replace("state", "the state vector")
    if figures["reward"] == "timed":
        policy = "keeps time with the demonstration"
    used = [name.replace("_", " ") for name, was_used in helps.items() if was_used]
    teacher = f"Help in training: {', '.join(used) or 'none'}"
    if figures["algorithm"] == "bco":
        teacher = f"It cloned the labels of {figures['inverse_model']}"
    repeat = f", each of {figures['hold']} env steps," * (figures["hold"] > 1)
    return (
        f"{figures['run']}: {figures['steps']:,} agent steps{repeat} in "
        f"{figures['minutes']:.1f} minutes\n"
        f"Recipe: {figures['recipe']}. "
        f"The policy {policy}. "
        f"{teacher}\n"
        f"{describe_scores(figures)}\nReport: {figures['report']}"
    )
