"""From what a user names (files, folders, arrays, lists of them) to single videos."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.errors import InputError
from playalong.core.migrations import FORMAT_VERSIONS
from playalong.core.storage import PathLike, is_saved
from playalong.datasets.saved import Dataset, load_dataset
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.container import open_video
from playalong.datasets.video.decode import as_clip, warn
from playalong.datasets.video.hdf5 import HDF5_SUFFIXES, episodes_in, is_hdf5
from playalong.datasets.video.images import (
    IMAGE_SUFFIXES,
    ImageSequence,
    image_sequences,
    natural_order,
)
from playalong.datasets.video.lerobot import is_lerobot, lerobot_episodes

# A broken file with one of these is reported. Any other file counts only if it holds video.
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".flv", ".wmv", ".ogv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".3gp", ".h264", ".y4m"),
}
_UNFINISHED_SUFFIXES = {".part", ".crdownload", ".tmp"}


def find_videos(sources: Any) -> list[Any]:
    """Each single video as a Clip or an array of frames, and each dataset whole, in order."""
    found = list(_expand(sources))
    if not found:
        raise InputError("no videos were given")
    return found


def _expand(source: Any) -> Iterator[Any]:
    if clip := as_clip(source):
        yield from _expand_path(clip)
    elif isinstance(source, Dataset):
        yield source
    elif hasattr(source, "shape"):
        yield from source if len(source.shape) == 5 else [source]
    elif isinstance(source, Iterable) and not isinstance(source, bytes | dict):
        items = list(source)
        if items and all(map(_is_frame, items)):
            yield items
        else:
            for item in items:
                yield from _expand(item)
    else:
        raise InputError(
            f"a video is a path, a Clip or an array of frames, not {type(source).__name__}"
        )


def _is_frame(item: Any) -> bool:
    if not isinstance(item, np.ndarray):
        return False
    return item.ndim == 2 or (item.ndim == 3 and item.shape[2] in (1, 3, 4))


def _expand_path(clip: Clip) -> Iterator[Any]:
    name, path = os.fspath(clip.path), Path(clip.path)
    if isinstance(clip.path, ImageSequence):
        yield clip
        return
    if not name or not os.path.exists(name):  # noqa: PTH110 (Path.exists raises on a long name)
        hint = "; fetch it with `playalong download`" if "://" in name else ""
        raise InputError(f"{name}: no such file or folder{hint}")
    if not path.is_dir():
        yield from _episodes(clip)
    elif (path / "dataset.json").is_file() and (
        is_saved(path, "dataset") or any(path.glob("*.frames.npy"))
    ):
        if clip != Clip(clip.path):
            raise InputError(f"{name}: is a dataset; give start, end and crop on its videos")
        yield load_dataset(path)
    elif is_lerobot(path):
        yield from lerobot_episodes(clip)
    else:
        videos = list(_search(path, set()))
        if not videos:
            raise InputError(f"{name}: holds no videos or numbered images")
        for video in videos:
            yield from _episodes(dataclasses.replace(clip, path=video))


def _episodes(clip: Clip) -> list[Clip]:
    """An HDF5 file may hold many. A broken one is reported when it is read, as any video is."""
    if is_hdf5(clip.path):
        with suppress(InputError):
            return [dataclasses.replace(clip, path=at) for at in episodes_in(clip.path, clip.key)]
    return [clip]


def _search(folder: Path, seen: set[Path]) -> Iterator[PathLike]:
    """Walk in natural order, past hidden things, playalong's own outputs and loops of links."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        warn(f"{folder}: cannot be searched ({error.strerror})")
        return
    yield from image_sequences(folder, entries)
    for entry in sorted(entries, key=natural_order):
        if not entry.is_dir():
            if _is_video(entry):
                yield entry
        elif not any(is_saved(entry, kind) for kind in FORMAT_VERSIONS):
            yield from _search(entry, seen)


def _is_video(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix in VIDEO_SUFFIXES | HDF5_SUFFIXES:
        return True
    if suffix in IMAGE_SUFFIXES or suffix in _UNFINISHED_SUFFIXES:
        return False
    try:
        with open_video(file) as video:
            is_picture = video.format in ("image2", "ico") or video.format.endswith("_pipe")
            return not is_picture and video.stream.frames != 1 and video.stream.width > 0
    except (InputError, OSError):
        return False
