"""Demonstrations as offline datasets: what the game shows and pays as each is replayed.

Each is replayed twice: once to check it and learn the arrays' sizes, and once to stream its
observations into the file. So no frame waits in memory or in a temporary folder.
"""

import copy
import os
import re
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from playalong.core.errors import InputError
from playalong.core.storage import PathLike, atomic_file, atomic_folder, write_description
from playalong.core.workers import Pipe, working
from playalong.games.adapter import Game
from playalong.games.states import flat_state

_CHUNK_BYTES = 2**25
_NAMESPACE_FILE = "namespace_metadata.json"


class Script(NamedTuple):
    name: str
    actions: Sequence[Any]
    seed: int


@dataclass
class Episode:
    """One replay, without its observations. It has one more of those than it has steps."""

    script: Script
    shape: tuple[int, ...]
    dtype: np.dtype
    """One that holds every observation. An env's `reset` and `step` may give different ones."""
    last_picture: np.ndarray
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    reproduced: bool = False

    def columns(self) -> dict[str, np.ndarray]:
        """An episode that stops before the game does is truncated."""
        is_last = np.arange(1, len(self.rewards) + 1) == len(self.rewards)
        return {
            "actions": np.array(self.script.actions[: len(self.rewards)]),
            "rewards": np.array(self.rewards),
            "terminated": is_last & self.terminated,
            "truncated": is_last & (not self.terminated),
        }


def _has_arrays(game: Game) -> bool:
    return isinstance(game.env.observation_space, gym.spaces.Box) or game.has_state


def rehearse(game: Game, script: Script) -> Episode:
    time_steps = game.replay(script.actions, script.seed, draw_from=len(script.actions) + 1)
    time_step = next(time_steps)
    first = flat_state(time_step.observation if _has_arrays(game) else time_step.picture)
    episode = Episode(script, first.shape, first.dtype, time_step.picture)
    for time_step in time_steps:
        episode.rewards.append(time_step.reward)
        if _has_arrays(game):
            episode.dtype = np.result_type(episode.dtype, flat_state(time_step.observation))
    episode.terminated = time_step.terminated
    episode.last_picture = game.picture(time_step.observation).copy()
    return episode


def observations_of(game: Game, episode: Episode, like: Episode) -> Iterator[np.ndarray]:
    """The game's own if they are arrays or a `Dict` of vectors, and otherwise its pictures."""
    name, actions, seed = episode.script
    rewards = []
    for time_step in game.replay(actions, seed, len(actions) + 1 if _has_arrays(game) else 0):
        seen = np.array(
            flat_state(time_step.observation) if _has_arrays(game) else time_step.picture,
            like.dtype,
        )
        if seen.shape != like.shape:
            raise InputError(f"{name}: its observations are {like.shape}, and then {seen.shape}")
        rewards.append(time_step.reward)
        yield seen
    if not np.array_equal(rewards[1:], episode.rewards):
        raise InputError(f"{name}: the game plays differently each time, from the same seed")


def _common(episodes: Sequence[Episode]) -> Episode:
    """The shape and dtype of them all."""
    common = copy.copy(episodes[0])
    common.dtype = np.result_type(*{episode.dtype for episode in episodes})
    return common


def write_npz(episodes: Sequence[Episode], game: Game, out: PathLike, force: bool) -> None:
    like, columns = _common(episodes), [episode.columns() for episode in episodes]
    small = {
        **{name: np.concatenate([each[name] for each in columns]) for name in columns[0]},
        "lengths": np.array([len(episode.rewards) for episode in episodes]),
        "seeds": np.array([episode.script.seed for episode in episodes]),
        "reproduced": np.array([episode.reproduced for episode in episodes]),
    }
    shape = (len(small["rewards"]) + len(episodes), *like.shape)
    header = {"descr": like.dtype.str, "fortran_order": False, "shape": shape}
    with atomic_file(out, force) as scratch:
        with scratch.open("wb") as file:
            np.savez_compressed(file, **small)  # type: ignore[arg-type]
        with (
            zipfile.ZipFile(scratch, "a", zipfile.ZIP_DEFLATED) as archive,
            archive.open("observations.npy", "w", force_zip64=True) as member,
        ):
            np.lib.format.write_array_header_1_0(member, header)
            for episode in episodes:
                for seen in observations_of(game, episode, like):
                    member.write(seen.tobytes())


def require_minari(out: PathLike) -> None:
    try:
        import h5py  # noqa: F401
        import minari  # noqa: F401
    except ImportError as error:
        raise InputError(
            "--format minari needs an extra; in a clone of playalong, run pip install '.[minari]'"
        ) from error
    if not re.fullmatch(r"([-\w]+/)*[-\w]+-v\d+", minari_id(out)):
        raise InputError(f"{out}: Minari takes this folder's name as an id, such as pong-v0")


def minari_id(out: PathLike) -> str:
    """The folder's name, after those of the namespaces that it lies in."""
    folder = Path(out).resolve()
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
    if not folder.parent.is_relative_to(root):
        root = next(each for each in folder.parents if not (each / _NAMESPACE_FILE).exists())
    return folder.relative_to(root).as_posix()


def _spec_to_save(game: Game) -> Any:
    spec, own = copy.deepcopy(game.env.spec), game.env.unwrapped.spec
    if spec is None or own is None:
        return None
    spec.kwargs = dict(own.kwargs)  # as `make_exact` left them
    if not isinstance(spec.entry_point, str):  # Minari keeps the spec as JSON
        kind = type(game.env.unwrapped)
        if kind.__module__ == "__main__" or "<locals>" in kind.__qualname__:
            return None
        spec.entry_point = f"{kind.__module__}:{kind.__qualname__}"
    return spec


def write_minari(episodes: Sequence[Episode], game: Game, out: PathLike, force: bool) -> None:
    """HDF5 is written in a worker, since it swallows Ctrl-C, and crashes on a full disk."""
    like, space = _common(episodes), game.env.observation_space
    if game.has_state and not isinstance(space, gym.spaces.Box):
        space = gym.spaces.Box(-np.inf, np.inf, like.shape, like.dtype.type)
    elif not isinstance(space, gym.spaces.Box):
        space = gym.spaces.Box(0, 255, like.shape, np.uint8)
    row_bytes = like.dtype.itemsize * int(np.prod(like.shape))
    rows = max(2, _CHUNK_BYTES // row_bytes)
    with atomic_folder(out, "export", force) as folder:
        needed = row_bytes * sum(1 + len(episode.rewards) for episode in episodes)
        if needed > (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"{out}: needs {needed / 1e6:,.0f} MB, and has {free / 1e6:,.0f}; is the disk full?"
            )
        spaces = space, game.env.action_space
        store = partial(_store, folder / "data", *spaces, _spec_to_save(game), minari_id(out))
        try:
            with working(1, store) as (pipe,):
                for number, episode in enumerate(episodes):
                    for part in _parts(episode, observations_of(game, episode, like), rows):
                        pipe.send((number, episode.script.seed, part))
                        pipe.receive()
                marks = [(len(each.rewards), each.reproduced) for each in episodes]
                pipe.send(marks)
                pipe.receive()
        except (OSError, RuntimeError) as error:
            raise InputError(f"{out}: cannot be written; is the disk full? ({error})") from error
        write_description(folder, "export", {})
    namespaces = Path(out).resolve().parents[: minari_id(out).count("/")]
    for namespace in namespaces:
        with suppress(FileExistsError), (namespace / _NAMESPACE_FILE).open("x") as file:
            file.write("{}")


def _parts(
    episode: Episode, observations: Iterator[np.ndarray], rows: int
) -> Iterator[dict[str, np.ndarray]]:
    """The episode's arrays, `rows` steps at a time. The first part has the reset's observation."""
    columns = episode.columns()
    columns["terminations"], columns["truncations"] = map(columns.pop, ("terminated", "truncated"))
    for first in range(0, len(episode.rewards), rows):
        seen = np.array(list(islice(observations, rows + (first == 0))))
        yield {
            "observations": seen,
            **{n: each[first : first + rows] for n, each in columns.items()},
        }
    next(observations, None)  # to its end, where the replay is checked


def _store(
    folder: Path,
    observations: gym.Space,
    actions: gym.Space,
    spec: Any,
    name: str,
    _: int,
    pipe: Pipe,
) -> None:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    storage = MinariStorage.new(folder, observations, actions, spec, jpeg_encoding=False)
    about = {"minari_version": minari.__version__, "algorithm_name": "playalong follow"}
    storage.update_metadata({"dataset_id": name, **about})
    while isinstance(message := pipe.receive(), tuple):
        number, seed, part = message
        seed = seed if number == storage.total_episodes else None  # only its first part has one
        storage.update_episodes([EpisodeBuffer(id=number, seed=seed, infos={}, **part)])
        pipe.send(None)
    storage.update_episode_metadata({"total_steps": n, "reproduced": r} for n, r in message)
    pipe.send(None)
