"""How an agent is trained. These are also `playalong imitate`'s flags, and are saved with a run."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from playalong.core.errors import InputError, require_positive
from playalong.core.settings import Settings
from playalong.games.protocols import Protocol

_STEPS_PER_UPDATE = {"ppo": 32, "recurrent-ppo": 32, "a2c": 5, "dqn": 2, "sac": 1, "bco": 1}


class Hyperparameters(NamedTuple):
    """The flags that a recipe may choose, with their values where neither it nor the user does."""

    steps_per_update: int
    envs: int = 32
    batch_size: int = 256
    epochs: int = 3
    learning_rate: float = 1e-3
    gamma: float = 0.97
    gae_lambda: float = 0.85
    entropy: float = 0.015
    death_penalty: float = 2.0


@dataclass(frozen=True)
class AgentSettings(Settings):
    """How the agent is trained. A value of None is left to the recipe."""

    algorithm: Literal["ppo", "a2c", "dqn", "recurrent-ppo", "sac", "bco"] = "ppo"
    """A Stable-Baselines3 algorithm, or bco, which clones the videos and has no reward. Only ppo's
    settings have been tuned."""
    envs: int | None = None
    """Environments stepped at once. By default 32, or 64 for an agent that keeps time."""
    workers: int | None = None
    """Cores to use, for fitting, searching and learning. By default all, but at most four learn."""
    steps_per_update: int | None = None
    """Steps of each environment between updates. By default 32, or 5 for a2c, 2 for dqn and 1 for
    sac. In a control task ppo takes 128, divided by the action repeat."""
    batch_size: int | None = None
    """The minibatch size. By default 256, 1,024 for an agent that keeps time, and 512 in a control
    task with no action repeat."""
    epochs: int | None = None
    """Passes over each rollout, or gradient steps an update for dqn and sac. By default 3, or in a
    control task 10 (32 for sac)."""
    learning_rate: float | None = None
    """It falls to a tenth over the second half. By default 0.001, or 0.0015 for an agent that
    keeps time."""
    gamma: float | None = None
    """The discount. By default 0.97, 0.96 for an agent that keeps time, and 0.985 in a control
    task."""
    gae_lambda: float | None = None
    """For ppo and a2c. By default 0.85, 0.94 for an agent that keeps time, and 0.95 in a control
    task."""
    entropy: float | None = None
    """The entropy bonus of ppo and a2c. By default 0.015, or 0 for an agent that keeps time and for
    continuous control."""
    epsilon: float = 0.15
    """For dqn: the chance of a random action."""
    buffer_size: int = 50_000
    """For dqn and sac: steps kept for replay. They are not saved with the run."""
    patience: int = 60
    """A training episode ends after this many steps without a checkpoint. Not for an agent that
    keeps time, whose episodes end when it strays."""
    death_penalty: float | None = None
    """The penalty for a death that the video does not have. By default 2, or 0 in the paper's
    recipe. Not for an agent that keeps time, whose every failure costs 1."""
    game_reward_weight: float = 0.0
    """How much of the environment's own reward is added to the imitation reward."""
    true_start_only: bool = False
    """Never begin a training episode from a snapshot."""
    cloning: bool = True
    """By default the policy clones the demonstration, at first and wherever it fails."""
    reward_only: bool = False
    """No search, cloning or snapshot starts, so that the reward alone teaches."""
    explore: bool = False
    """Search on from the route's end, by novelty and the game's reward, and train on the longer
    route that this gives."""
    protocol: Protocol = "sticky"
    """An Atari game's randomness, in training and evaluation: sticky actions and no-op starts, or
    no-op starts alone, as in the paper."""
    observe: Literal["auto", "pictures", "state"] = "auto"
    """What the policy takes. auto means the state vector in a control task, and else frames."""

    def __post_init__(self) -> None:
        if self.algorithm not in _STEPS_PER_UPDATE:
            raise InputError(f"algorithm must be one of {', '.join(_STEPS_PER_UPDATE)}")
        super().__post_init__()
        if self.reward_only and self.explore:
            raise InputError("explore is a search, and reward_only allows none; choose one")
        if self.reward_only:
            object.__setattr__(self, "cloning", False)
            object.__setattr__(self, "true_start_only", True)
        values = self.as_dict()
        counts = ("envs", "steps_per_update", "epochs", "learning_rate", "buffer_size", "patience")
        require_positive(workers=self.workers, **{name: values[name] for name in counts})
        for name in ("gamma", "gae_lambda", "entropy", "epsilon"):
            if not 0 <= values[name] <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {values[name]}")
        for name in ("death_penalty", "game_reward_weight"):
            if not abs(values[name]) < float("inf"):
                raise InputError(f"{name} must be finite, not {values[name]}")
        if min(values["batch_size"], values["envs"] * values["steps_per_update"]) < 2:
            raise InputError("batch_size, and envs times steps_per_update, must be at least 2")

    @cached_property
    def chosen(self) -> Hyperparameters:
        """The values to train with."""
        given = {name: getattr(self, name) for name in Hyperparameters._fields}
        usual = Hyperparameters(_STEPS_PER_UPDATE[self.algorithm])
        return usual._replace(**{name: v for name, v in given.items() if v is not None})

    def as_dict(self) -> dict[str, Any]:
        """Every flag, with the usual values in place of those that are still open."""
        return asdict(self) | self.chosen._asdict()

    def with_defaults(self, **wanted: Any) -> Self:
        """A copy with these values, wherever a flag is still open."""
        still_open = [name for name in wanted if getattr(self, name) in (None, "auto")]
        return replace(self, **{name: wanted[name] for name in still_open})
