"""The episodes of a LeRobot dataset. Its version 3 packs many into one video file."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from playalong.core.errors import InputError
from playalong.datasets.video.clip import Clip

INFO_FILE = "meta/info.json"


def pandas_for(what: object) -> Any:
    try:
        import pandas
        import pyarrow  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"{what}: needs an extra; in a clone of playalong, run pip install '.[lerobot]'"
        ) from error
    return pandas


def is_lerobot(folder: Path) -> bool:
    return (folder / INFO_FILE).is_file()


def lerobot_episodes(clip: Clip) -> list[Clip]:
    """One clip for each episode, from the camera that `clip.key` names, or else the first."""
    folder = Path(clip.path)
    try:
        info = json.loads((folder / INFO_FILE).read_bytes())
        cameras = [name for name, kind in info["features"].items() if kind["dtype"] == "video"]
        named = [name for name in cameras if f".{name}".endswith(f".{clip.key or name}")]
        if not named:
            offered = ", ".join(cameras) or "none, since it holds no video"
            raise InputError(f"{folder}: has no such camera; its cameras are {offered}")
        spans = _spans(folder, info, named[0])
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder}: this LeRobot dataset is damaged ({error!r})") from error
    episodes = []
    for file, first, last in spans:
        start, end = first + (clip.start or 0), last if clip.end is None else first + clip.end
        end = end if last is None or end is None else min(end, last)
        episodes.append(replace(clip, path=folder / file, start=start, end=end, key=None))
    return episodes


def _spans(
    folder: Path, info: dict[str, Any], camera: str
) -> list[tuple[str, float, float | None]]:
    """Each episode's file, and its first and last second there."""
    if not info["codebase_version"].startswith("v3"):  # a file is an episode
        files = sorted(folder.glob(f"videos/*/{camera}/*.mp4"))
        return [(file.relative_to(folder).as_posix(), 0.0, None) for file in files]
    table = pandas_for(folder).read_parquet(folder / "meta" / "episodes")
    parts = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
    rows = table.sort_values("episode_index")[[f"videos/{camera}/{part}" for part in parts]]
    margin = 0.25 / info["fps"]  # the times are rounded, and must not take a neighbour's frame
    return [
        (
            f"videos/{camera}/chunk-{int(chunk):03d}/file-{int(file):03d}.mp4",
            first + margin * (first > 0),
            last - margin,
        )
        for chunk, file, first, last in rows.itertuples(index=False)
    ]
