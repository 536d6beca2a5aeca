"""Experts for the gait benchmarks: PPO on the env's own reward, stopped at a target score.

python benchmarks/gait_experts.py ENV_ID ...

Their weights are kept in `benchmarks/gaits/`, so this needs running only to make others.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from safetensors.numpy import load_file, save_file

FOLDER = Path(__file__).parent / "gaits"
TARGETS = {"Hopper-v5": 3200, "Walker2d-v5": 3500, "HalfCheetah-v5": 3500}
STEPS_BETWEEN_TESTS = 100_000


def acting_by(weights: dict[str, np.ndarray]) -> Callable[[gym.Env, np.ndarray], np.ndarray]:
    def act(_: gym.Env, observation: np.ndarray) -> np.ndarray:
        hidden = ((observation - weights["mean"]) / weights["deviation"]).clip(-10, 10)
        for layer in range(2):
            hidden = np.tanh(weights[f"{layer}.weight"] @ hidden + weights[f"{layer}.bias"])
        return (weights["2.weight"] @ hidden + weights["2.bias"]).clip(-1, 1).astype(np.float32)

    return act


def gait_expert(env_id: str) -> Callable[[gym.Env, np.ndarray], np.ndarray]:
    return acting_by(load_file(FOLDER / f"{env_id}.safetensors"))


def mean_score(env: gym.Env, act: Callable, episodes: int) -> float:
    total = 0.0
    for seed in range(episodes):
        observation, is_over = env.reset(seed=seed)[0], False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(act(env, observation))
            total, is_over = total + float(reward), terminated or truncated
    return total / episodes


def train(env_id: str) -> None:
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)
    envs = VecNormalize(DummyVecEnv([lambda: gym.make(env_id)] * 64))
    tuned = {"n_steps": 64, "batch_size": 512, "n_epochs": 8, "learning_rate": 6e-4}
    model = PPO("MlpPolicy", envs, seed=0, policy_kwargs={"log_std_init": -0.7}, **tuned)
    layers = [*model.policy.mlp_extractor.policy_net[::2], model.policy.action_net]
    score, judge = -np.inf, gym.make(env_id)
    while score < TARGETS[env_id]:
        model.learn(STEPS_BETWEEN_TESTS, reset_num_timesteps=False)
        weights = {k: v.numpy() for k, v in torch.nn.Sequential(*layers).state_dict().items()}
        weights.update(mean=envs.obs_rms.mean, deviation=np.sqrt(envs.obs_rms.var + 1e-8))
        score = mean_score(judge, acting_by(weights), 8)
        print(f"{env_id}: {score:,.0f} after {model.num_timesteps:,} steps", flush=True)
    FOLDER.mkdir(exist_ok=True)
    save_file(weights, FOLDER / f"{env_id}.safetensors")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        train(name)
