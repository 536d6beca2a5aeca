"""What speed.py times. Each function returns frames or steps a second.

python benchmarks/contenders.py FUNCTION FOLDER SIZE

SIZE multiplies the video's length, or the route's.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from floors import PAIRS, ffmpeg, plain_training

import playalong as pa

VIDEO_SECONDS, FRAMERATE, SIDE = 33, 15, 92
SEEKS = 200  # a seek costs the same anywhere, so a sample will do
CROP, TRAINING_STEPS = 84, 20
ENVS = 32  # as `imitate` plays
TURN_STEPS, TURNS = 640, 25
AGENT_STEPS, STOCK_STEPS = 24 * 1024, 3 * 1024


def per_second(count: int, work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return count / (time.perf_counter() - started)


def video(folder: Path, size: int) -> Path:
    return folder / f"play-x{size}.mp4"


def prepare(folder: Path, size: int) -> float:
    """The demo's run as 640x440 H.264 at 30 frames a second, and its default route."""
    from playalong.workflows.route import route

    if not (demo := folder / "demo.mp4").exists():
        pa.record("montezuma", demo, actions=pa.demo_actions(), look="uploaded")
    if not (folder / "route").exists():
        route(demo, "montezuma", folder / "route", steps=20_000)
    if not video(folder, 1).exists():
        form = ("-t", VIDEO_SECONDS, "-vf", "fps=30,scale=640:440,setsar=1", "-pix_fmt", "yuv420p")
        ffmpeg("-stream_loop", -1, "-i", demo, *form, video(folder, 1))
    if not video(folder, size).exists():
        ffmpeg("-stream_loop", size - 1, "-i", video(folder, 1), "-c", "copy", video(folder, size))
    return 0.0


def typical(size: int, work: Callable[[Path], Any]) -> float:
    """The median of a few builds, each into a new folder."""
    rates = []
    for _ in range(1 if size > 1 else 5):
        with TemporaryDirectory() as scratch:
            rates.append(per_second(size * VIDEO_SECONDS * FRAMERATE, lambda: work(Path(scratch))))
    return float(np.median(rates))


def build_dataset(folder: Path, size: int) -> float:
    build, file = pa.generate_dataset, video(folder, size)
    return typical(size, lambda cache: build(file, FRAMERATE, SIDE, SIDE, cache_dir=cache))


def ffmpeg_command(folder: Path, size: int) -> float:
    form = ("-vf", f"fps={FRAMERATE},scale={SIDE}:{SIDE}:flags=area", "-pix_fmt", "rgb24")
    file = video(folder, size)
    return typical(size, lambda out: ffmpeg("-i", file, *form, "-f", "rawvideo", out / "frames"))


def seek_per_frame(folder: Path, size: int) -> float:
    import cv2

    capture = cv2.VideoCapture(str(video(folder, size)))

    def read() -> None:
        for tick in np.linspace(0, size * VIDEO_SECONDS * FRAMERATE - 8, SEEKS).round():
            capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * tick / FRAMERATE)
            frame = cv2.resize(capture.read()[1], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
            cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    return per_second(SEEKS, read)


def paper_tdc() -> Any:
    return pa.TDCFeaturizer(encoder="paper", initial_size=SIDE, crop_size=CROP, frame_stack=1)


def fit_featurizer(folder: Path, size: int) -> float:
    """As the `train` command does it, which may tune the allocator."""
    from playalong.core.process import owning_the_process

    videos, featurizer = pa.generate_dataset(video(folder, size), FRAMERATE), paper_tdc()

    def seconds(steps: int) -> float:
        with owning_the_process():
            return 1 / per_second(1, lambda: featurizer.fit(videos, steps, progress=False))

    seconds(1)
    # The difference leaves out initialising and validating, which the plain loop does not do.
    return 2 * PAIRS * TRAINING_STEPS / (seconds(TRAINING_STEPS + 2) - seconds(2))


def plain_float32_loop(folder: Path, size: int) -> float:
    frames, featurizer = (
        pa.generate_dataset(video(folder, size), FRAMERATE, SIDE, SIDE)[0],
        paper_tdc(),
    )
    plain_training(featurizer, frames[:], 2)()
    return per_second(
        2 * PAIRS * TRAINING_STEPS, plain_training(featurizer, frames[:], TRAINING_STEPS)
    )


def long_route(folder: Path, size: int) -> Any:
    route = pa.Route.load(folder / "route")
    once = route.course
    repeated = once.take(np.arange(size * len(once)) % len(once))
    # `take` puts a lasting change on its checkpoint's last copy, and play gets only to the first.
    changes = {"change_checkpoints": once.change_checkpoints, "unproven": once.unproven}
    return replace(route, course=replace(repeated, **changes))


def vector_env(count: int) -> Any:
    from ale_py import AtariVectorEnv

    return AtariVectorEnv("montezuma_revenge", num_envs=count)


def play_at_random(envs: Any, rng: np.random.Generator, steps: int) -> float:
    actions = rng.integers(18, size=(steps // envs.num_envs, envs.num_envs))
    return per_second(actions.size, lambda: [envs.step(row)[1] for row in actions])


def bare_vector_env(folder: Path, size: int, count: int = ENVS) -> float:
    """Run for its memory. The rate that counts is taken beside the rewarded env's."""
    (envs := vector_env(count)).reset(seed=0)
    return play_at_random(envs, np.random.default_rng(0), TURN_STEPS)


def rewarded_vector_env(folder: Path, size: int, count: int = ENVS) -> tuple[float, float]:
    """Also the bare rate. The two take short turns, since the ratio is finer than the drift.

    Two envs in one process can differ by a tenth, so they swap roles half way.
    """
    route, pair = long_route(folder, size), [vector_env(count), vector_env(count)]
    seconds = np.zeros(2)
    for seed in range(2):
        contenders = pa.VectorImitationWrapper(pair[seed], route), pair[1 - seed]
        rngs = [np.random.default_rng(seed) for _ in contenders]
        for envs, rng in zip(contenders, rngs, strict=True):
            envs.reset(seed=seed * count)
            play_at_random(envs, rng, count)  # imports the detector's runtime
        for _ in range(TURNS):
            seconds += [
                1 / play_at_random(*own, TURN_STEPS) for own in zip(contenders, rngs, strict=True)
            ]
    ours, bare = 2 * TURNS / seconds
    return ours, bare


bare_16_envs = partial(bare_vector_env, count=16)
rewarded_16_envs = partial(rewarded_vector_env, count=16)


def training_rate(route: Path, steps: int, **options: Any) -> float:
    from playalong.agents.run import Run

    with TemporaryDirectory() as scratch:
        pa.imitate(route, "montezuma", run := Path(scratch, "run"), steps=steps, **options)
        # The first stretch includes loading the games, which the baseline does before its clock.
        stretches = Run.load(run).record.history[1:]
    return len(stretches) / sum(1 / stretch["steps_per_second"] for stretch in stretches)


def train_agent(folder: Path, size: int) -> float:
    """The default agent, which keeps time."""
    return training_rate(folder / "route", 4 * AGENT_STEPS)


def bare_emulators(folder: Path, size: int) -> float:
    """As many games as `train_agent` plays, on both cores, with random actions."""
    (envs := vector_env(64)).reset(seed=0)
    return play_at_random(envs, np.random.default_rng(0), AGENT_STEPS)


def one_worker(folder: Path, size: int) -> float:
    """The agent that is rewarded for checkpoints, as in a user's own loop."""
    with TemporaryDirectory() as scratch:
        long_route(folder, size).save(route := Path(scratch, "route"))
        return training_rate(route, AGENT_STEPS, workers=1, reward="checkpoints")


def own_loop(folder: Path, size: int) -> float:
    """As examples/own_loop.py, over the same stretch of training as `one_worker`."""
    from stable_baselines3.common.env_util import make_vec_env

    games = make_vec_env(lambda: pa.make_game("montezuma"), ENVS)
    model = pa.make_agent(pa.VecImitationWrapper(games, long_route(folder, size)), seed=0)
    learn = partial(model.learn, callback=pa.ImitationLogger(), reset_num_timesteps=False)
    learn(first := AGENT_STEPS // 3)
    return per_second(AGENT_STEPS - first, lambda: learn(AGENT_STEPS - first))


def stock_ppo(folder: Path, size: int) -> float:
    """With RL Zoo's settings for Atari."""
    import ale_py
    import gymnasium as gym
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    gym.register_envs(ale_py)
    game = {"frameskip": 1, "repeat_action_probability": 0.25}
    envs = VecFrameStack(make_atari_env("ALE/MontezumaRevenge-v5", 8, env_kwargs=game), 4)
    model = PPO("CnnPolicy", envs, n_steps=128, n_epochs=4, batch_size=256, device="cpu").learn(1)
    return per_second(STOCK_STEPS, lambda: model.learn(STOCK_STEPS, reset_num_timesteps=False))


if __name__ == "__main__":
    rates = globals()[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
    print(json.dumps({"rates": np.atleast_1d(rates).round(1).tolist()}))
