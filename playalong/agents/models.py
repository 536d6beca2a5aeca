"""Stable-Baselines3 models on the default network, and their weights as tensors."""

from collections import defaultdict
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from playalong.agents.network import RouteExtractor
from playalong.agents.relabelling import Relabelling
from playalong.agents.settings import AgentSettings
from playalong.agents.timed.network import TimedPolicy
from playalong.agents.tuning import AgentTuning, NetworkSettings
from playalong.agents.whole_frames import FrameExtractor
from playalong.core.errors import InputError
from playalong.featurizers.training.loop import flatten_optimizer, restore_optimizer
from playalong.rewards.base import Reward

# An actor-critic policy lists its one extractor under these names too.
_ALIASES = ("pi_features", "vf_features")
_OFF_POLICY = ("dqn", "sac")
_ROUTE_SPECIFIC = (".checkpoint.weight", ".stretch.weight", ".stretch")
DOES_NOT_FIT = (
    "its agent does not fit; the algorithm, the game's actions and the kind of featurizer must be "
    "the same"
)


def algorithm_class(name: str) -> Any:
    if name == "bco":
        raise InputError("bco learns from no reward, so only `imitate` runs it")
    if name != "recurrent-ppo":
        return {"ppo": PPO, "a2c": A2C, "dqn": DQN, "sac": SAC}[name]
    try:
        from sb3_contrib import RecurrentPPO
    except ImportError as error:
        raise InputError(
            "recurrent-ppo needs an extra; in a clone of playalong, run pip install '.[recurrent]'"
        ) from error
    return RecurrentPPO


def make_model(
    envs: VecEnv,
    settings: AgentSettings,
    tuning: AgentTuning,
    seed: int | None,
    device: str = "cpu",
    workers: int = 1,
    *,
    reward: Reward | None = None,
    learns: bool = True,
    **overrides: Any,
) -> BaseAlgorithm:
    """One of `workers` learners, which share out each batch. `overrides` go to the algorithm.

    The envs' `reward` is told the discount. If it revises its episodes, they are relabelled.
    """
    head = [tuning.network.head_width]
    network: dict[str, Any] = {"optimizer_kwargs": {"eps": 1e-5, "fused": True}}
    if not learns:  # making any optimizer imports torch's compiler, which takes a second
        network["optimizer_class"] = lambda *_, **__: None
    parts = envs.observation_space.spaces  # type: ignore[attr-defined]
    recurrent = settings.algorithm == "recurrent-ppo"
    policy: Any = "MultiInputLstmPolicy" if recurrent else "MultiInputPolicy"
    if "time" in parts:
        policy, network["settings"] = TimedPolicy, tuning.timed.network
        overrides = {"vf_coef": tuning.timed.network.value_weight, **overrides}
    elif "frames" in parts:
        head, network["features_extractor_class"] = [], FrameExtractor
    elif "state" in parts:
        head = 2 * (head if settings.algorithm in _OFF_POLICY else [tuning.network.state_width])
        if settings.algorithm not in _OFF_POLICY and isinstance(envs.action_space, gym.spaces.Box):
            reach = np.mean(envs.action_space.high - envs.action_space.low) / 2
            network["log_std_init"] = tuning.network.log_deviation + float(np.log(reach))
    else:
        network["features_extractor_class"] = RouteExtractor
        network["features_extractor_kwargs"] = {"settings": tuning.network}
        network["activation_fn"], network["normalize_images"] = torch.nn.ReLU, False
    network["net_arch"] = head if settings.algorithm in _OFF_POLICY else {"pi": head, "vf": head}
    if recurrent:
        network["lstm_hidden_size"] = head[0] if head else tuning.network.head_width
    arguments = {
        "learning_rate": settings.chosen.learning_rate,
        "gamma": settings.chosen.gamma,
        "policy_kwargs": network,
        **_own_arguments(settings, tuning.network, envs.num_envs, workers),
        **overrides,
    }
    if reward is not None:
        reward.discount = settings.chosen.gamma
        envs = Relabelling(envs) if reward.revises else envs
    model = algorithm_class(settings.algorithm)(policy, envs, seed=seed, device=device, **arguments)
    if isinstance(envs, Relabelling):
        is_replayed = settings.algorithm in _OFF_POLICY
        envs.buffer = model.replay_buffer if is_replayed else model.rollout_buffer
    return model


def untrained_model(
    space: gym.Space, actions: gym.Space, settings: AgentSettings, tuning: AgentTuning
) -> BaseAlgorithm:
    """One that is only to be given weights and asked for actions, so it needs no game."""
    games = DummyVecEnv([lambda: spaces_alone(space, actions)] * 2)
    return make_model(games, settings, tuning, None, learns=False)


def spaces_alone(observations: gym.Space, actions: gym.Space) -> gym.Env:
    env: gym.Env = gym.Env()
    env.observation_space, env.action_space = observations, actions
    return env


def _own_arguments(
    settings: AgentSettings, network: NetworkSettings, envs: int, workers: int
) -> dict[str, Any]:
    batch_size = max(2, settings.chosen.batch_size // workers)
    if settings.algorithm in _OFF_POLICY:
        targets = {"target_update_interval": network.target_update_steps // workers}
        return {
            "train_freq": settings.chosen.steps_per_update,
            "gradient_steps": settings.chosen.epochs,
            "batch_size": batch_size,
            "buffer_size": max(settings.buffer_size // workers, envs),
            **(targets if settings.algorithm == "dqn" else {}),
        }
    arguments = {
        "n_steps": settings.chosen.steps_per_update,
        "gae_lambda": settings.chosen.gae_lambda,
        "ent_coef": settings.chosen.entropy,
        "vf_coef": network.value_weight,
    }
    if settings.algorithm == "a2c":
        return {**arguments, "use_rms_prop": False, "normalize_advantage": True}
    # Batches must divide the rollout evenly.
    rollout = envs * settings.chosen.steps_per_update
    sizes = [n for n in range(2, batch_size + 1) if rollout % n == 0]
    return {
        **arguments,
        "batch_size": max(sizes, default=rollout),
        "n_epochs": settings.chosen.epochs,
    }


def anneal(model: Any, settings: AgentSettings, annealing: float) -> None:
    """Scale the learning rate and exploration. The models' own schedules know only steps."""
    model.lr_schedule = lambda _: annealing * settings.chosen.learning_rate
    if settings.algorithm == "dqn":
        model.exploration_schedule = lambda _: annealing * settings.epsilon
    elif settings.algorithm != "sac":
        model.ent_coef = annealing * settings.chosen.entropy


def _weights(model: BaseAlgorithm) -> dict[str, torch.Tensor]:
    state = model.policy.state_dict()
    return {name: tensor for name, tensor in state.items() if not name.startswith(_ALIASES)}


def _optimizers(model: Any) -> dict[str, torch.optim.Optimizer]:
    if not isinstance(model, SAC):
        return {"optimizer": model.policy.optimizer}
    named: dict[str, Any] = {
        "actor_optimizer": model.actor.optimizer,
        "critic_optimizer": model.critic.optimizer,
        "entropy_optimizer": model.ent_coef_optimizer,
    }
    return named


def saved_tensors(model: BaseAlgorithm, with_optimizer: bool = True) -> dict[str, torch.Tensor]:
    tensors = {f"policy/{name}": tensor.cpu().clone() for name, tensor in _weights(model).items()}
    # SAC learns this too, and keeps it outside the policy.
    if (entropy := getattr(model, "log_ent_coef", None)) is not None:
        tensors["algorithm/log_ent_coef"] = entropy.detach().cpu().clone()
    for part, optimizer in _optimizers(model).items() if with_optimizer else ():
        tensors |= {f"{part}/{name}": each for name, each in flatten_optimizer(optimizer).items()}
    return tensors


def take_tensors(
    model: BaseAlgorithm, tensors: dict[str, torch.Tensor], other_route: bool = False
) -> None:
    parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        part, name = key.split("/")
        parts[part][name] = tensor
    own, saved = _weights(model), parts["policy"]
    if other_route:
        saved.update({name: own[name] for name in own if name.endswith(_ROUTE_SPECIFIC)})
    if {n: t.shape for n, t in own.items()} != {n: t.shape for n, t in saved.items()}:
        raise InputError(DOES_NOT_FIT)
    if not all(tensor.isfinite().all() for tensor in saved.values()):
        raise InputError("its agent's weights are not finite")
    for name, tensor in own.items():
        tensor.copy_(saved[name])
    for name, tensor in parts["algorithm"].items():
        getattr(model, name).data.copy_(tensor)
    for part, optimizer in _optimizers(model).items():
        if optimizer and parts[part] and not other_route:
            restore_optimizer(optimizer, parts[part])
