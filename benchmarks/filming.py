"""Test clips made as other people make them: stock Gymnasium, Pillow and FFmpeg's encoders."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import ale_py
import av
import cv2
import gymnasium as gym
import numpy as np
from PIL import Image

gym.register_envs(ale_py)


@dataclass(frozen=True)
class Rig:
    """How a game is stepped, and how its frames become a file."""

    skip: int | tuple[int, int] = 4
    sticky: float = 0.0
    pooled: bool = False
    noops: int = 0
    grey: bool = False
    """84x84, as agents see it."""
    resampled: int | None = None
    """Pictures a second of game time. Otherwise every step is one picture."""
    scale: int = 1
    suffix: str = ".gif"
    episodes_before: int = 0
    """Played since power-on. Some games carry their random numbers over a reset."""

    def __str__(self) -> str:
        parts = [
            f"skip {self.skip}" if isinstance(self.skip, int) else "skip 2-4",
            "sticky" * bool(self.sticky),
            "pooled" * self.pooled,
            f"{self.noops} no-ops" * bool(self.noops),
            "84x84 grey" * self.grey,
            f"{self.resampled} a second" * bool(self.resampled),
            f"x{self.scale}" * (self.scale > 1),
            self.suffix[1:],
            f"episode {self.episodes_before + 1}" * bool(self.episodes_before),
        ]
        return ", ".join(filter(None, parts))


TUNING = (
    *("alien", "amidar", "assault", "asterix", "bank_heist", "beam_rider", "boxing", "breakout"),
    *("centipede", "demon_attack", "frostbite", "hero", "krull", "kung_fu_master", "ms_pacman"),
    *("pong", "qbert", "riverraid", "seaquest", "space_invaders"),
)
HELD_OUT = (
    *("asteroids", "atlantis", "berzerk", "chopper_command", "crazy_climber", "fishing_derby"),
    *("gopher", "name_this_game", "phoenix", "up_n_down"),
)
# The eight of those 30 games whose later episodes are seen to differ from the first, and two more.
LATER = (
    *("assault", "beam_rider", "berzerk", "demon_attack", "fishing_derby", "frostbite", "hero"),
    *("krull", "ms_pacman", "seaquest"),
)
# Dealt out in turn: each goes to two tuning games and one held-out game.
RIGS = (
    Rig(4, sticky=0.25),
    Rig(4, sticky=0.25, suffix=".mp4"),
    Rig((2, 5)),
    Rig(4, pooled=True, noops=17, suffix=".mp4"),
    Rig(3, noops=5, scale=2),
    Rig(1, suffix=".mp4"),
    Rig(4, pooled=True, noops=26, grey=True),
    Rig(1, resampled=25, scale=2, suffix=".mp4"),
    Rig((2, 5), sticky=0.25, suffix=".mp4"),
    Rig(4, resampled=20),
)
SECONDS, EARLIER_FRAMES = 60, 1000
SEEDS_TRIED, TRIES_A_FRAME = 6, 2


def stock_id(game: str) -> str:
    return f"ALE/{game.title().replace('_', '')}-v5"


def stock_game(game: str, sticky: float = 0.0, frameskip: int = 1) -> gym.Env:
    return gym.make(stock_id(game), frameskip=frameskip, repeat_action_probability=sticky)


def stock_score(game: str, actions: Iterable[int], frameskip: int) -> float:
    with stock_game(game, frameskip=frameskip) as env:
        env.reset()
        return sum(float(env.step(int(action))[1]) for action in actions)


def filmed(game: str, work: Path, episodes_before: int = 0) -> tuple[Path, Rig, dict[str, float]]:
    """The game's clip: the first seed whose play scores and lasts, or else the longest."""
    index = (TUNING + HELD_OUT).index(game)
    rig = replace(RIGS[index % len(RIGS)], episodes_before=episodes_before)
    video = work / f"{game}{'-later' * bool(episodes_before)}{rig.suffix}"
    notes = video.with_suffix(".json")
    if not notes.exists():
        tries = []
        for seed in range(SEEDS_TRIED):
            shown = film(game, rig, video, SECONDS, seed)
            tries.append((shown["score"] != 0, shown["seconds"], seed))
            if shown["score"] and shown["seconds"] > SECONDS - 1:
                break
        else:
            shown = film(game, rig, video, SECONDS, max(tries)[2])
        notes.write_text(json.dumps(shown))
    return video, rig, json.loads(notes.read_text())


def film(game: str, rig: Rig, path: Path, seconds: float, seed: int) -> dict[str, float]:
    """Film random play. Returns the score last on show."""
    shown = {"score": 0.0, "seconds": 0.0}

    def pictures() -> Iterator[np.ndarray]:
        steps = _play(game, rig, round(60 * seconds), seed)
        for frame, score, screen in _resampled(steps, rig.resampled) if rig.resampled else steps:
            shown.update(score=score, seconds=frame / 60)
            screen = _as_agents_see(screen) if rig.grey else screen
            yield screen.repeat(rig.scale, 0).repeat(rig.scale, 1)

    path.parent.mkdir(parents=True, exist_ok=True)
    (_write_gif if path.suffix == ".gif" else _write_mp4)(path, pictures(), rig.resampled or 30)
    return shown


def film_log_in_grey(game: str, actions: Sequence[int], path: Path) -> None:
    """Every fourth frame of a log that has an action for each."""
    with stock_game(game) as env:
        screens = chain([env.reset()[0]], (env.step(action)[0] for action in actions))
        _write_mp4(path, map(_as_agents_see, islice(screens, 0, None, 4)), 15)


def _as_agents_see(screen: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY)
    return cv2.cvtColor(
        cv2.resize(grey, (84, 84), interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2RGB
    )


Step = tuple[int, float, np.ndarray]  # frames played, score, screen


def _play(game: str, rig: Rig, frames: int, seed: int) -> Iterator[Step]:
    """A new random action about every 10 frames. A game that ends early is wound back."""
    rng = np.random.default_rng(seed)
    with stock_game(game, rig.sticky) as env:
        screen, _ = env.reset(seed=seed)
        for _ in range(rig.episodes_before):
            for action in rng.integers(env.action_space.n, size=EARLIER_FRAMES // 10).repeat(10):
                env.step(action)
            screen, _ = env.reset()
        for _ in range(rig.noops):
            screen = env.step(0)[0]
        steps, states = [(0, 0.0, screen)], [env.unwrapped.clone_state()]
        action = ended_at = repeats = 0
        for _ in range(TRIES_A_FRAME * frames):
            (frame, score, _), over = steps[-1], False
            if frame >= frames:
                break
            skip = rig.skip if isinstance(rig.skip, int) else int(rng.integers(*rig.skip))
            if rng.random() < skip / 10:
                action = int(rng.integers(env.action_space.n))
            for _ in range(skip):
                earlier = screen
                screen, reward, over, _, _ = env.step(action)
                score += float(reward)
            if over:
                repeats, ended_at = (repeats + 1) * (abs(frame - ended_at) < 60), frame
                back = frame - rng.integers(20, 60 + 40 * repeats)
                kept = max(1, sum(step[0] < back for step in steps))
                del steps[kept:], states[kept:]
                env.unwrapped.restore_state(states[-1])
                screen = steps[-1][2]
                continue
            seen = np.maximum(screen, earlier) if rig.pooled else screen
            steps.append((frame + skip, score, seen))
            states.append(env.unwrapped.clone_state())
    return iter(steps)


def _resampled(steps: Iterator[Step], rate: int) -> Iterator[Step]:
    shown, tick = next(steps), 0
    for step in steps:
        while 60 * tick < step[0] * rate:
            yield shown
            tick += 1
        shown = step
    yield shown


def _write_gif(path: Path, pictures: Iterator[np.ndarray], rate: int) -> None:
    first, rest = Image.fromarray(next(pictures)), map(Image.fromarray, pictures)
    first.save(path, save_all=True, append_images=rest, duration=1000 / rate, loop=0)


def _write_mp4(path: Path, pictures: Iterator[np.ndarray], rate: int) -> None:
    """H.264 at its default quality, as MoviePy and Gymnasium's RecordVideo write it."""
    first = next(pictures)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", rate, options={"threads": "1"})
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = "yuv420p"
        for picture in chain([first], pictures):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        file.mux(stream.encode())
