"""From whatever a user gives as a reward to one."""

from collections.abc import Callable
from typing import Any

from playalong.core.errors import InputError, wrong_kind
from playalong.core.plugins import Registry, label
from playalong.rewards.base import Reward
from playalong.routes.route import Route

DEFAULT_REWARD = "checkpoints"
_BUILT_IN = {
    DEFAULT_REWARD: "checkpoints:CheckpointReward",
    "states": "states:StatesReward",
    "path": "path:PathReward",
    "orca": "orca:OrcaReward",
    "ot": "transport:TransportReward",
    "progress": "time_progress:ProgressReward",
    "goal": "goal:GoalReward",
    "gaifo": "gaifo:GaifoReward",
    "curiosity": "curiosity:CuriosityReward",
}
REWARDS = Registry("reward", {name: f"playalong.rewards.{at}" for name, at in _BUILT_IN.items()})
RewardSource = str | Reward | Callable[[Route], Reward]
_ACCEPTED = "a reward's name, module:name, a subclass of Reward, or a function from a route to one"


def reward_code(source: RewardSource | None) -> Any:
    """Import and check it, which can be done before there is a route."""
    source = DEFAULT_REWARD if source is None else source
    code = REWARDS.load(source) if isinstance(source, str) else source
    is_other_class = isinstance(code, type) and not issubclass(code, Reward)
    if is_other_class or not (callable(code) or isinstance(code, Reward)):
        raise wrong_kind("reward", _ACCEPTED, code)
    return code


def make_reward(source: RewardSource | None, route: Route) -> Reward:
    code = reward_code(route.featurizer.usual_reward if source is None else source)
    if isinstance(code, Reward):
        return code.fresh(route)
    try:
        reward = code(route)
    except TypeError as error:
        raise InputError(f"reward must be {_ACCEPTED}; {label(code)} is not ({error})") from error
    if not isinstance(reward, Reward):
        raise wrong_kind(f"what {label(code)} returns", "a Reward", reward)
    return reward


def describe_reward(source: RewardSource | None) -> dict[str, Any]:
    """What a saved thing keeps: a name to show, and whether that name is installed."""
    code = reward_code(source)
    name = REWARDS.name_of(code)
    return {"name": name or label(code), "installed": name is not None}
