"""Writing demonstrations in version 3 of LeRobot's dataset format."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.storage import PathLike, atomic_folder, write_description
from playalong.datasets.video.decode import probe
from playalong.datasets.video.encode import write_video
from playalong.datasets.video.lerobot import INFO_FILE, pandas_for
from playalong.demos.exports import Episode, observations_of
from playalong.games.adapter import Game

_CAMERA = "observation.images.screen"
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_FIRST_FILE = _FILE.format(chunk_index=0, file_index=0)


def write_lerobot(episodes: Sequence[Episode], game: Game, out: PathLike, force: bool) -> None:
    """Each row is an observation and the action taken from it. Pictures go into one video."""
    pandas, rate = pandas_for(out), round(game.steps_per_second)
    lengths = np.array([len(episode.rewards) for episode in episodes])
    ends, steps = lengths.cumsum(), [episode.columns() for episode in episodes]
    frame_numbers = np.concatenate([np.arange(length) for length in lengths])

    def joined(name: str) -> np.ndarray:
        return np.concatenate([each[name] for each in steps])

    def observed() -> Iterator[np.ndarray]:
        for episode in episodes:
            seen = observations_of(game, episode, episodes[0])
            yield from islice(seen, len(episode.rewards))
            list(seen)  # to its end, where the replay is checked

    actions = joined("actions").reshape(ends[-1], -1)
    columns = {
        "action": actions.astype(np.float32 if actions.dtype.kind == "f" else np.int64),
        "next.reward": joined("rewards").astype(np.float32),
        "next.done": joined("terminated") | joined("truncated"),
        "reproduced": np.repeat([episode.reproduced for episode in episodes], lengths),
        "timestamp": (frame_numbers / rate).astype(np.float32),
        "frame_index": frame_numbers,
        "episode_index": np.repeat(range(len(episodes)), lengths),
        "index": np.arange(ends[-1]),
        "task_index": np.zeros(ends[-1], np.int64),
    }
    about: dict[str, Any] = {
        "episode_index": range(len(episodes)),
        "tasks": [[game.name]] * len(episodes),
        "length": lengths,
        "dataset_from_index": ends - lengths,
        "dataset_to_index": ends,
        **{
            f"{of}/{part}_index": 0
            for of in ("data", "meta/episodes")
            for part in ("chunk", "file")
        },
    }
    with atomic_folder(out, "export", force) as folder:
        features: dict[str, Any] = {}
        if game.has_state:
            columns["observation.state"] = np.array(list(observed()), np.float32)
        else:
            write_video(video := folder / f"videos/{_CAMERA}/{_FIRST_FILE}.mp4", observed(), rate)
            shape = [probe(video).height, probe(video).width, 3]
            names = ["height", "width", "channels"]
            features[_CAMERA] = {"dtype": "video", "shape": shape, "names": names}
            times = {"from_timestamp": (ends - lengths) / rate, "to_timestamp": ends / rate}
            own = {"chunk_index": 0, "file_index": 0, **times}
            about |= {f"videos/{_CAMERA}/{name}": values for name, values in own.items()}
        columns = {name: values.reshape(ends[-1], -1) for name, values in columns.items()}
        for name, values in columns.items():
            features[name] = {"dtype": str(values.dtype), "shape": values.shape[1:], "names": None}
        rows = {name: list(v) if v.shape[1] > 1 else v[:, 0] for name, v in columns.items()}
        pandas.DataFrame(rows).to_parquet(_made(folder / f"data/{_FIRST_FILE}.parquet"))
        pandas.DataFrame(about).to_parquet(_made(folder / f"meta/episodes/{_FIRST_FILE}.parquet"))
        pandas.DataFrame({"task_index": [0]}, [game.name]).to_parquet(folder / "meta/tasks.parquet")
        info = {
            "codebase_version": "v3.0",
            "robot_type": None,
            "total_episodes": len(episodes),
            "total_frames": int(ends[-1]),
            "total_tasks": 1,
            "chunks_size": 1000,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": rate,
            "splits": {"train": f"0:{len(episodes)}"},
            "data_path": f"data/{_FILE}.parquet",
            "video_path": None if game.has_state else f"videos/{{video_key}}/{_FILE}.mp4",
            "features": features,
        }
        (folder / INFO_FILE).write_text(json.dumps(info, indent=1))
        statistics = {name: _statistics(values.astype(float)) for name, values in columns.items()}
        (folder / "meta/stats.json").write_text(json.dumps(statistics, indent=1))
        write_description(folder, "export", {})


def _made(file: Path) -> Path:
    file.parent.mkdir(parents=True)
    return file


def _statistics(values: np.ndarray) -> dict[str, list[float]]:
    kinds = ("min", "max", "mean", "std")
    return {
        **{kind: getattr(values, kind)(axis=0).tolist() for kind in kinds},
        "count": [len(values)],
    }
