"""What a user would otherwise run, or else the least work that a job needs.

Each function imports and prepares, and returns the work to time.
"""

import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from timing_inputs import GAME, ROBOT

Work = Callable[[], Any]
PAIRS = 32


def ffmpeg(*arguments: object, **options: Any) -> bytes:
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def decoded(video: Path, side: int = 84) -> np.ndarray:
    form = "-vf", f"scale={side}:{side}:flags=area", "-pix_fmt", "rgb24", "-f", "rawvideo"
    return np.frombuffer(ffmpeg("-i", video, *form, "-"), np.uint8).reshape(-1, side, side, 3)


def decoding(videos: Sequence[Path]) -> Work:
    return lambda: [decoded(video) for video in videos]


def frames_of_random_play(env: Any, steps: int) -> Iterator[Any]:
    yield env.reset(seed=0)[0]
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        observation, _, terminated, truncated, _ = env.step(action)
        yield env.reset()[0] if terminated or truncated else observation


def played(env: Any, steps: int) -> None:
    deque(frames_of_random_play(env, steps), maxlen=0)


def stock_game() -> Callable[[], Any]:
    import ale_py
    import gymnasium as gym

    gym.register_envs(ale_py)
    return lambda: gym.make(GAME)


def one_emulator(steps: int) -> Work:
    make = stock_game()
    return lambda: played(make(), steps)


def emulators(steps: int) -> Work:
    """On both cores."""
    from ale_py import AtariVectorEnv

    def play() -> None:
        envs = AtariVectorEnv(GAME.removeprefix("ALE/").removesuffix("-v5").lower(), num_envs=16)
        envs.reset(seed=0)
        for _ in range(steps // envs.num_envs):
            envs.step(envs.action_space.sample())

    return play


def filming(steps: int, out: Path) -> Work:
    make, raw = stock_game(), ("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "160x210", "-r", 15)

    def film() -> None:
        frames = b"".join(frames_of_random_play(make(), steps))
        ffmpeg(*raw, "-i", "-", "-pix_fmt", "yuv420p", f"{out}.mp4", input=frames)

    return film


def replaying_into_a_file(steps: int, out: Path) -> Work:
    make = stock_game()
    return lambda: np.savez_compressed(out, list(frames_of_random_play(make(), steps)))


def drawing_a_robot(frames: int) -> Work:
    """At the size that the reader takes, and with no shadows."""
    from playalong.games.mujoco import choose_renderer

    choose_renderer()
    import gymnasium as gym

    def draw() -> None:
        env = gym.make(ROBOT, render_mode="rgb_array", width=80, height=80)
        env.reset(seed=0)
        env.unwrapped.model.vis.quality.shadowsize = 0
        for _ in range(frames):
            env.step(env.action_space.sample())
            env.render()

    return draw


def plain_training(featurizer: Any, frames: np.ndarray, steps: int) -> Work:
    """TDC's encoder and classifier in float32, with a random crop as the only augmentation."""
    import torch
    from torch.nn import functional

    from playalong.featurizers.training.footage import Span

    rng, crop = np.random.default_rng(0), featurizer.crop_size
    network = featurizer.network.to(memory_format=torch.contiguous_format)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)

    def train() -> None:
        for _ in range(steps):
            classes = rng.integers(6, size=PAIRS)
            numbers = np.concatenate(Span(frames, 0, len(frames)).pairs(classes, rng))
            corners = rng.integers(frames.shape[1] - crop + 1, size=(len(numbers), 2))
            places = zip(numbers, corners, strict=True)
            crops = np.array([frames[n][y:, x:][:crop, :crop] for n, (y, x) in places])
            pictures = torch.from_numpy(crops).permute(0, 3, 1, 2).contiguous() / 255
            first, second = functional.normalize(network["encoder"](pictures)).chunk(2)
            optimizer.zero_grad()
            network["classifier"].loss_and_accuracy(first, second, classes)[0].backward()
            optimizer.step()

    return train


def plain_embedding(featurizer: Any, frames: Callable[[], Sequence[np.ndarray]]) -> Work:
    """`frames` gives each video, at the encoder's size."""
    import torch

    def embed(video: np.ndarray) -> np.ndarray:
        batches = torch.from_numpy(video.copy()).permute(0, 3, 1, 2).split(256)
        with torch.no_grad():
            return torch.cat([featurizer.network["encoder"](b / 255) for b in batches]).numpy()

    return lambda: [embed(video) for video in frames()]


def umap_plot(embeddings: Callable[[], Sequence[np.ndarray]], out: Path) -> Work:
    from matplotlib.figure import Figure

    def plot() -> None:
        from umap import UMAP  # ours too imports its projection on first use

        (figure := Figure()).subplots().scatter(*UMAP().fit_transform(np.vstack(embeddings())).T)
        figure.savefig(f"{out}.png")

    return plot


def picture_grid(frames: np.ndarray, count: int, out: Path, first: Work = lambda: None) -> Work:
    from matplotlib.figure import Figure

    def plot() -> None:
        first()
        figure = Figure(layout="constrained")
        for axes, frame in zip(figure.subplots(2, count // 2).flat, frames, strict=False):
            axes.imshow(frame)
        figure.savefig(f"{out}.png")

    return plot


def yt_dlp(url_list: Path, out: Path) -> Work:
    command = [sys.executable, "-m", "yt_dlp", "--quiet", "-a", str(url_list), "-P", str(out)]
    return lambda: subprocess.run(command, check=True)
