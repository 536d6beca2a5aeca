"""Wall time to a Hopper agent that scores 3,000: from a video, and by stock PPO on the true reward.

python benchmarks/race.py [--seed 0]

The two run one after the other, and need the machine alone. Judging is left out of both times.
"""

import json
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import control
import gymnasium as gym
import numpy as np
import torch
import tyro
from harness import ROOT, Row, measure, python, table

ENV, TARGET = "Hopper-v5", 3000
MOST_STEPS, STEPS_BETWEEN_TESTS, QUICK_EPISODES = 1_000_000, 20_480, 3
# The tuned values that RL Baselines3 Zoo lists for PPO on Hopper, with one normalised env.
ZOO = {
    "n_steps": 512,
    "batch_size": 32,
    "n_epochs": 5,
    "gamma": 0.999,
    "gae_lambda": 0.99,
    "learning_rate": 9.80828e-05,
    "ent_coef": 0.00229519,
    "clip_range": 0.2,
    "max_grad_norm": 0.7,
    "vf_coef": 0.835671,
    "policy_kwargs": {
        "log_std_init": -2,
        "ortho_init": False,
        "activation_fn": torch.nn.ReLU,
        "net_arch": {"pi": [256, 256], "vf": [256, 256]},
    },
}


@dataclass
class Options:
    work: Path = ROOT / "runs" / "control"
    results: Path = ROOT / "benchmarks" / "results" / "race.json"
    seed: int = 0
    minutes: float = 2.25
    """What `imitate` is given."""
    stock_only: bool = False
    """Train PPO in this process, and print its figures."""


def stock_ppo(seed: int) -> Row:
    """It stops at the first test in which it averages the target on the seeds that judge ours."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)  # quicker than two, for batches of 32
    envs, judge = VecNormalize(make_vec_env(ENV, seed=seed), gamma=ZOO["gamma"]), gym.make(ENV)
    model = PPO("MlpPolicy", envs, seed=seed, **ZOO)

    def act(state: np.ndarray) -> np.ndarray:
        return model.predict(envs.normalize_obs(state), deterministic=True)[0]

    def mean_score(episodes: int) -> float:
        seeds = control.JUDGED_SEEDS[:episodes]
        return float(np.mean([control.play(judge, act, each).score for each in seeds]))

    seconds = score = 0.0
    while score < TARGET and model.num_timesteps < MOST_STEPS:
        started = time.monotonic()
        model.learn(STEPS_BETWEEN_TESTS, reset_num_timesteps=False)
        seconds += time.monotonic() - started
        if (score := mean_score(QUICK_EPISODES)) >= TARGET or model.num_timesteps >= MOST_STEPS:
            score = mean_score(control.EPISODES)
    figures = {"steps": model.num_timesteps, "mean_score": score}
    return {"wall_minutes": round(seconds / 60, 2), **figures}


def stock(options: Options) -> Row:
    log = options.work / f"stock-ppo-{options.seed}.log"
    row = python(__file__, "--stock-only", "--seed", options.seed, log=log, jobs=1)
    del row["cost"]  # which counts its tests
    return row


def main(options: Options) -> None:
    if options.stock_only:
        return print(json.dumps(stock_ppo(options.seed)))
    ours = replace(control.Options(), work=options.work, minutes=options.minutes)
    cases = {
        f"from a video, seed {options.seed}": partial(
            control.measured, ours, "Hopper", options.seed
        ),
        f"stock PPO, seed {options.seed}": partial(stock, options),
    }
    table(measure(options.results, cases, 1), ("wall_minutes", "steps", "mean_score"))


if __name__ == "__main__":
    main(tyro.cli(Options))
