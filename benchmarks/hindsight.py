"""Stable-Baselines3's DQN with hindsight replay, on `GoalWrapper` in the Zelda maze.

python benchmarks/hindsight.py
"""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
import tyro
from footage import video_for
from harness import ROOT, Row, measure, table
from stable_baselines3 import DQN, HerReplayBuffer

import playalong as pa

GAME, EPISODE_STEPS, EPISODES = "zelda-maze", 200, 20
SMALL = (26, 26)  # two pixels a cell, which still shows where the avatar faces


@dataclass
class Options:
    results: Path = ROOT / "benchmarks" / "results" / "hindsight.json"
    steps: int = 40_000
    seed: int = 0


class Shrunk(gym.ObservationWrapper):
    """The picture as a short vector, so that the stock network needs no convolutions."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        picture = gym.spaces.Box(-1, 1, (SMALL[0] * SMALL[1],), np.float32)
        self.observation_space = gym.spaces.Dict({**env.observation_space, "observation": picture})
        self._first = self._small(env.reset()[0]["observation"])

    def _small(self, picture: np.ndarray) -> np.ndarray:
        cells = picture.reshape(SMALL[0], -1, SMALL[1], picture.shape[1] // SMALL[1], 3)
        return cells.mean((1, 3, 4), np.float32).ravel() / 255

    def observation(self, seen: dict) -> dict:
        return {**seen, "observation": self._small(seen["observation"]) - self._first}

    def compute_reward(self, *goals: np.ndarray) -> np.ndarray:
        return self.env.compute_reward(*goals)


def judged(model: DQN, env: gym.Env) -> tuple[float, float]:
    """The checkpoints reached and the share of wins."""
    ends = []
    for seed in range(100, 100 + EPISODES):
        (seen, info), terminated, truncated = env.reset(seed=seed), False, False
        while not (terminated or truncated):
            seen, _, terminated, truncated, info = env.step(int(model.predict(seen)[0]))
        ends.append((info["checkpoint"], info["won"]))
    return tuple(np.mean(ends, axis=0).tolist())


def learn(options: Options) -> Row:
    started = time.process_time()
    route = pa.Route.from_video(video_for(GAME)[0], env=GAME)
    env = Shrunk(pa.GoalWrapper(gym.wrappers.TimeLimit(pa.make_game(GAME), EPISODE_STEPS), route))
    model = DQN(
        "MultiInputPolicy",
        env,
        replay_buffer_class=HerReplayBuffer,
        buffer_size=options.steps,
        learning_starts=1000,
        learning_rate=1e-3,
        batch_size=64,
        gamma=0.8,
        target_update_interval=200,
        exploration_final_eps=0.1,
        policy_kwargs={"net_arch": [128, 128]},
        seed=options.seed,
    )
    before, _ = judged(model, env)
    after, wins = judged(model.learn(options.steps), env)
    return {
        "steps": options.steps,
        "featurizer_game_steps": route.featurizer.game_steps,
        "checkpoints": len(route),
        "untrained": before,
        "trained": after,
        "win_rate": wins,
        "cpu_minutes": round((time.process_time() - started) / 60, 2),
    }


def main(options: Options) -> None:
    torch.set_num_threads(1)
    rows = measure(options.results, {f"seed {options.seed}": partial(learn, options)}, 1)
    table(rows, ("steps", "checkpoints", "untrained", "trained", "win_rate", "cpu_minutes"))


if __name__ == "__main__":
    main(tyro.cli(Options))
