"""A minute of Airstriker, played and filmed with stock stable-retro and FFmpeg's H.264.

python benchmarks/airstriker.py OUT.mp4

The player looks ahead from snapshots. It prints that player's score, and that of random buttons at
every frame.
"""

import json
from pathlib import Path
from typing import Any

import av
import numpy as np
import stable_retro
import tyro

FIRE, LEFT = 0, 6  # buttons; right follows left
STEPS, SKIP, PLANNED, TAKEN, TRIES = 900, 4, 24, 12, 25
UNHURT = 3900  # the worth of a plan that keeps three lives and is not dying
RANDOM_GAMES = 20


def random_plan(rng: np.random.Generator) -> np.ndarray:
    ways: list[int] = []
    while len(ways) < PLANNED:
        ways += [int(rng.integers(3))] * int(rng.integers(2, 9))
    plan = np.zeros((PLANNED, 12), np.uint8)
    for step, way in enumerate(ways[:PLANNED]):
        plan[step, FIRE] = step % 2 and rng.random() < 0.8
        plan[step, LEFT : LEFT + 2] = way == 1, way == 2
    return plan


def worth(env: Any, state: bytes, plan: np.ndarray) -> float:
    env.em.set_state(state)
    env.data.reset()
    env.data.update_ram()
    steps = [env.step(buttons) for buttons in plan.repeat(SKIP, axis=0)]
    info = steps[-1][4]
    return sum(step[1] for step in steps) + 1000 * info["lives"] + 100 * info["gameover"]


def careful_play(env: Any, rng: np.random.Generator) -> np.ndarray:
    env.reset()
    played = []
    for _ in range(STEPS // TAKEN):
        state, tried = env.em.get_state(), []
        while len(tried) < 2 or (len(tried) < TRIES and max(tried)[0] < UNHURT):
            plan = random_plan(rng)
            tried.append((worth(env, state, plan), -len(tried), plan))
        played.append(max(tried)[2][:TAKEN])
        worth(env, state, played[-1])
    return np.concatenate(played)


def random_score(env: Any, rng: np.random.Generator) -> float:
    env.reset()
    score, is_over = 0.0, False
    while not is_over:
        _, reward, is_over, _, _ = env.step(rng.integers(2, size=12))
        score += reward
    return score


def main(out: Path, /, seed: int = 0) -> None:
    env = stable_retro.make("Airstriker-Genesis-v0", render_mode="rgb_array")
    rng, score = np.random.default_rng(seed), 0.0
    actions = careful_play(env, rng)
    with av.open(out, "w") as video:
        stream = video.add_stream("libx264", 60)
        stream.height, stream.width = env.reset()[0].shape[:2]
        for buttons in actions.repeat(SKIP, axis=0):
            picture, reward, *_ = env.step(buttons)
            score += reward
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    random_play = np.mean([random_score(env, rng) for _ in range(RANDOM_GAMES)])
    print(json.dumps({"score": score, "random_play": random_play}))


if __name__ == "__main__":
    tyro.cli(main)
