"""Zelda's steps a second of CPU time, with pixels and resets, under random play.

Run `python benchmarks/zelda_speed.py`. It fails if any level is below 20,000.
"""

import sys
import time

import numpy as np

from playalong import make_game

GAMES = ("zelda-0", "zelda-1", "zelda-2", "zelda-3", "zelda-4", "zelda-maze")
STEPS = 40_000
REQUIRED = 20_000


def steps_per_second(name: str) -> float:
    game = make_game(name)
    game.reset(seed=0)
    actions = np.random.default_rng(0).integers(6, size=STEPS).tolist()
    began = time.process_time()
    for action in actions:
        _, _, terminated, truncated, _ = game.step(action)
        if terminated or truncated:
            game.reset()
    return STEPS / (time.process_time() - began)


def main() -> int:
    speeds = {name: steps_per_second(name) for name in GAMES}
    for name, speed in speeds.items():
        print(f"{name:<12}{speed:>9,.0f} steps/s")
    return int(min(speeds.values()) < REQUIRED)


if __name__ == "__main__":
    sys.exit(main())
