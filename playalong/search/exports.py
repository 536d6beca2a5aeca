"""Demonstrations as offline datasets: what the game shows and pays as each is replayed."""

import copy
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError
from playalong.core.storage import PathLike, atomic_file, atomic_folder, write_description
from playalong.datasets.mapping import map_file
from playalong.games.adapter import Game


class Script(NamedTuple):
    actions: Sequence[Any]
    seed: int


@dataclass(frozen=True)
class Episodes:
    """End to end. Each episode has one more observation than it has of the rest."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    lengths: np.ndarray
    seeds: np.ndarray

    @property
    def returns(self) -> list[float]:
        return [float(part.sum()) for part in np.split(self.rewards, self.lengths.cumsum()[:-1])]


def _has_arrays(game: Game) -> bool:
    return isinstance(game.env.observation_space, gym.spaces.Box)


def replayed(game: Game, scripts: Sequence[Script]) -> Episodes:
    """Observations are the game's own if they are arrays, and otherwise its pictures."""
    steps, lengths = list[tuple[Any, float, bool, bool]](), []
    with tempfile.TemporaryFile() as file:  # so that memory stays flat

        def keep(observation: np.ndarray) -> np.ndarray:
            seen = np.asarray(observation if _has_arrays(game) else game.picture(observation))
            file.write(seen.tobytes())
            return seen

        for actions, seed in scripts:
            first, begun = keep(game.env.reset(seed=seed)[0]), len(steps)
            for number, action in enumerate(actions, 1):
                observation, reward, terminated, truncated, _ = game.env.step(action)
                keep(observation)
                is_cut = truncated or (number == len(actions) and not terminated)
                steps.append((action, float(reward), bool(terminated), bool(is_cut)))
                if terminated or truncated:
                    break
            lengths.append(len(steps) - begun)
        file.flush()
        observations = map_file(file).view(first.dtype).reshape(-1, *first.shape)
    columns = [*zip(*steps, strict=True), lengths, [script.seed for script in scripts]]
    return Episodes(observations, *map(np.array, columns))


def write_npz(episodes: Episodes, out: PathLike, force: bool) -> None:
    with atomic_file(out, force) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **vars(episodes))


def require_minari(out: PathLike) -> None:
    try:
        import h5py  # noqa: F401
        import minari  # noqa: F401
    except ImportError as error:
        raise InputError(
            "--format minari needs an extra; in a clone of playalong, run pip install '.[minari]'"
        ) from error
    if not re.fullmatch(r"[-\w]+-v\d+", Path(out).name):
        raise InputError(f"{out}: Minari takes this folder's name as an id, such as pong-v0")


def write_minari(episodes: Episodes, game: Game, out: PathLike, force: bool) -> None:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    space, spec = game.env.observation_space, copy.deepcopy(game.env.spec)
    if not _has_arrays(game):
        space, spec = gym.spaces.Box(0, 255, episodes.observations.shape[1:], np.uint8), None
    if spec is not None and game.env.unwrapped.spec is not None:
        spec.kwargs = dict(game.env.unwrapped.spec.kwargs)  # as `make_exact` left them
    if spec is not None and not isinstance(spec.entry_point, str):
        spec = None  # Minari could not make it again
    with atomic_folder(out, "export", force) as folder:
        storage = MinariStorage.new(
            folder / "data", space, game.env.action_space, spec, jpeg_encoding=False
        )
        storage.update_metadata(
            {
                "dataset_id": Path(out).name,
                "minari_version": minari.__version__,
                "algorithm_name": "playalong follow",
            }
        )
        for number, stop in enumerate(episodes.lengths.cumsum()):
            own = slice(stop - episodes.lengths[number], stop)
            buffer = EpisodeBuffer(
                seed=int(episodes.seeds[number]),
                observations=episodes.observations[own.start + number : stop + number + 1],
                actions=episodes.actions[own],
                rewards=episodes.rewards[own],
                terminations=episodes.terminated[own],
                truncations=episodes.truncated[own],
                infos={},
            )
            storage.update_episodes([buffer])
        write_description(folder, "export", {})
