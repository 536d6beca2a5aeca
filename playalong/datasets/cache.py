"""Decoded videos kept on disk, until their source changes."""

import contextlib
import errno
import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from playalong.core import locks
from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat
from playalong.core.scratch import clear_leftovers, scratch_beside
from playalong.core.storage import PathLike, atomic_folder, writing
from playalong.datasets.build import build_video
from playalong.datasets.saved import Dataset, load_dataset
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import Source, as_clip
from playalong.datasets.video.images import ImageSequence

_DECODER_VERSION = 4  # raise it whenever a source would decode to other values


def cache_folder(cache_dir: PathLike | None) -> Path:
    return locks.cache_folder("decoded", cache_dir)


@contextlib.contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """A hidden folder for this block. If the process is killed, the next use deletes it."""
    clear_leftovers(beside)
    folder = scratch_beside(beside)
    try:
        with writing(beside.parent):
            folder.mkdir()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def is_the_disks_fault(error: BaseException) -> bool:
    """A full disk is no reason to leave one video out and go on."""
    while error.__cause__ is not None:
        error = error.__cause__
    no_room = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, None)  # None: NumPy's short write
    return type(error) is OSError and error.errno in no_room


def cached_video(
    source: Source, frame_format: FrameFormat, framerate: float | None, cache: Path
) -> Dataset:
    """A dataset of this one video, decoded now unless the cache has it."""
    clip = as_clip(source)
    if clip is None:  # an array has no identity to find it by, and a mapping outlives its file
        with scratch_folder(cache / "array") as scratch:
            build_video(scratch, source, frame_format, framerate)
            return load_dataset(scratch)
    request = (Path(clip.path).resolve(), clip.start, clip.end, clip.crop, frame_format, framerate)
    slot = cache / _digest(request if clip.key is None else (*request, clip.key))
    entry = slot / _digest((_DECODER_VERSION, _file_states(clip)))
    with FileLock(slot.with_suffix(".lock")):
        with contextlib.suppress(InputError):
            return load_dataset(entry)
        # All that the slot holds is now stale, damaged, or left by a killed process.
        shutil.rmtree(slot, ignore_errors=True)
        try:
            with atomic_folder(entry, "dataset") as folder:
                build_video(folder, clip, frame_format, framerate)
        except BaseException:
            shutil.rmtree(slot, ignore_errors=True)
            raise
        return load_dataset(entry)


def _file_states(clip: Clip) -> list[tuple[object, ...]]:
    files = clip.path.files if isinstance(clip.path, ImageSequence) else [Path(clip.path)]
    states = ((file.name, file.stat()) for file in files if file.exists())
    # The change time catches a copy that kept the size and modification time.
    return [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states]


def _digest(key: object) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:24]
