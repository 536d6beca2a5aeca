"""From videos to a dataset."""

import operator
from typing import Any

from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat
from playalong.core.progress import stage
from playalong.core.storage import PathLike
from playalong.datasets.cache import cache_folder, cached_video, is_the_disks_fault
from playalong.datasets.saved import Dataset
from playalong.datasets.sources import find_videos
from playalong.datasets.video.array import Video
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.decode import source_name, warn
from playalong.datasets.video.limits import check_framerate, check_size

__all__ = ["Dataset", "as_videos", "generate_dataset"]

DEFAULT_FORMAT = FrameFormat(92, 92)


@stage("Building the dataset")
def generate_dataset(
    sources: Any,
    framerate: float | None = None,
    width: int | None = None,
    height: int | None = None,
    *,
    grey: bool | None = None,
    cache_dir: PathLike | None = None,
) -> Dataset:
    """Decode videos into cached, memory-mapped frames of one size.

    Args:
        sources: A file, a `Clip`, a folder, a saved dataset, an array of frames, or a list of them.
        framerate: Frames a second, chosen by timestamp. None keeps every frame.
        width, height: In pixels: 92 by default, or a saved dataset's own.
        grey: One channel in place of three.
        cache_dir: By default `$PLAYALONG_CACHE`, or your user cache folder.

    Returns a sequence of read-only uint8 arrays, each (frames, height, width, channels). A broken
    file is left out with a warning. Raises InputError if a file is missing, or none can be read.
    """
    check_framerate(framerate)
    found = find_videos(sources)
    only_datasets = all(isinstance(item, Dataset) for item in found)
    default = found[0].frame_format if only_datasets else DEFAULT_FORMAT
    frame_format = _frame_format(default, width, height, grey)
    if framerate is None and only_datasets and len({item.framerate for item in found}) == 1:
        framerate = found[0].framerate
    framerate = None if framerate is None else float(framerate)

    videos: list[Video] = []
    problems: list[str] = []
    for item in found:
        is_dataset = isinstance(item, Dataset)
        if is_dataset and item.frame_format == frame_format and framerate in (None, item.framerate):
            if len(found) == 1:
                return item
            videos += item
            continue
        cache = cache_folder(cache_dir)
        for source in item if is_dataset else [item]:
            try:
                decoded = cached_video(source, frame_format, framerate, cache)
            except InputError as error:
                if not isinstance(source, Clip) or is_the_disks_fault(error):
                    raise
                problems.append(str(error))
                continue
            # The cache may have met this file under another path.
            old_name, decoded[0].name = decoded[0].name, source_name(source)
            problems += [decoded[0].name + p.removeprefix(old_name) for p in decoded.problems]
            videos += decoded
    if not videos:
        raise InputError("\n".join(problems) or "no videos were given")
    for problem in problems:
        warn(problem)
    return Dataset(videos, frame_format, framerate, problems)


def _frame_format(
    default: FrameFormat, width: int | None, height: int | None, grey: bool | None
) -> FrameFormat:
    try:
        width = default.width if width is None else operator.index(width)
        height = default.height if height is None else operator.index(height)
    except TypeError as error:
        raise InputError(f"width and height must be whole, not {width!r}, {height!r}") from error
    check_size("the dataset's size", width, height)
    return FrameFormat(width, height, default.grey if grey is None else bool(grey))


def as_videos(videos: Any, frame_format: FrameFormat) -> list[Any]:
    """One array-like of frames for each video. Only files are decoded, to `frame_format`."""
    width, height, grey = frame_format.width, frame_format.height, frame_format.grey
    result: list[Any] = []
    failures = []
    for item in find_videos(videos):
        if isinstance(item, Clip):
            try:
                result += generate_dataset(item, None, width, height, grey=grey)
            except InputError as error:
                if is_the_disks_fault(error):
                    raise
                failures.append(str(error))
        else:
            result += item if isinstance(item, Dataset) else [item]
    if not result:
        raise InputError("\n".join(failures) or "no videos were given")
    for failure in failures:
        warn(failure)
    return result
