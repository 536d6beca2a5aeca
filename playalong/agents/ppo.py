"""The default agent: its settings, its Stable-Baselines3 model, and its weights on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from playalong.errors import InputError, require_positive
from playalong.storage import atomic_file

if TYPE_CHECKING:
    from stable_baselines3 import PPO

    from playalong.agents.arena import Arena


@dataclass(frozen=True)
class AgentSettings:
    """How the agent is trained."""

    envs: int = 32
    """Games played at once."""
    steps_per_update: int = 32
    """Steps of each game between updates."""
    batch_size: int = 256
    epochs: int = 3
    learning_rate: float = 1e-3
    """It falls to a tenth over the second half, as the entropy bonus does."""
    gamma: float = 0.97
    gae_lambda: float = 0.85
    entropy: float = 0.015
    patience: int = 60
    """A training episode ends after this many steps without a checkpoint."""
    game_reward_weight: float = 0.0
    """How much of the game's own reward is added to the imitation reward."""
    true_start_only: bool = False
    """Never begin a training episode from a snapshot."""

    def __post_init__(self) -> None:
        counts = ("envs", "steps_per_update", "epochs", "learning_rate", "patience", "gamma")
        require_positive(**{name: getattr(self, name) for name in counts})
        if min(self.batch_size, self.envs * self.steps_per_update) < 2:
            raise InputError("batch_size, and envs times steps_per_update, must be at least 2")


def make_model(arena: "Arena", settings: AgentSettings, seed: int, device: str = "cpu") -> "PPO":
    import torch
    from stable_baselines3 import PPO

    from playalong.agents.network import RouteExtractor

    rollout = arena.num_envs * settings.steps_per_update
    # Batches must divide the rollout evenly.
    batch_size = max(n for n in range(1, settings.batch_size + 1) if rollout % n == 0)
    return PPO(
        "MultiInputPolicy",
        arena,
        learning_rate=settings.learning_rate,
        n_steps=settings.steps_per_update,
        batch_size=batch_size if batch_size > 1 else rollout,
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
        ent_coef=settings.entropy,
        vf_coef=0.05,
        policy_kwargs={
            "features_extractor_class": RouteExtractor,
            "features_extractor_kwargs": {"usual_picture": arena.view.usual_picture},
            "net_arch": {"pi": [128], "vf": [128]},
            "activation_fn": torch.nn.ReLU,
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        },
        seed=seed,
        device=device,
    )


def save_model(model: "PPO", file: Path, with_optimizer: bool) -> None:
    from safetensors.torch import save_file

    from playalong.featurizers.training import flatten_optimizer

    # The policy lists its one extractor under three names.
    tensors = {
        f"policy/{name}": tensor.cpu().clone()
        for name, tensor in model.policy.state_dict().items()
        if not name.startswith(("pi_features", "vf_features"))
    }
    if with_optimizer:
        state = flatten_optimizer(model.policy.optimizer)
        tensors.update({f"optimizer/{name}": tensor for name, tensor in state.items()})
    with atomic_file(file, force=True) as scratch:
        save_file(tensors, scratch)


def load_weights(model: "PPO", file: Path) -> None:
    from safetensors.torch import load_file

    from playalong.featurizers.training import restore_optimizer

    parts: dict[str, dict] = {"policy": {}, "optimizer": {}}
    for key, tensor in load_file(file).items():
        part, name = key.split("/")
        parts[part][name] = tensor
        if name.startswith("features_extractor"):
            parts[part].update({f"pi_{name}": tensor, f"vf_{name}": tensor})
    model.policy.load_state_dict(parts["policy"])
    if parts["optimizer"]:
        restore_optimizer(model.policy.optimizer, parts["optimizer"])
