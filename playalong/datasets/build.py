"""Decoding one source into a dataset folder, in constant memory."""

import array
import errno
import math
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from playalong.core.errors import InputError
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.core.progress import Bar
from playalong.datasets.npy import write_rows
from playalong.datasets.saved import array_file, describe
from playalong.datasets.video.array import SAMPLE_RATE
from playalong.datasets.video.decode import (
    Source,
    frame_count,
    probe,
    source_has_sound,
    source_name,
    stream_sound,
    timed_frames,
)


def build_video(
    folder: Path, source: Source, frame_format: FrameFormat, framerate: float | None
) -> None:
    """Fill an empty folder with a dataset of this one video."""
    name, expected = source_name(source), frame_count(source, framerate)
    _check_room(folder, name, (expected or 0) * math.prod(frame_format.shape))
    times = array.array("d")
    problems: list[str] = []

    def prepared() -> Iterator[np.ndarray]:
        frames = timed_frames(source, framerate, problems.append, frame_format)
        bar = Bar(frames, "Reading the video", expected, leave=False)
        for time, frame in bar:
            times.append(time)
            yield prepare_frame(frame, frame_format)[None]

    write_rows(array_file(folder, 0, "frames"), prepared(), np.uint8, frame_format.shape)
    np.save(array_file(folder, 0, "times"), np.frombuffer(times))
    if source_has_sound(source):
        rate = framerate or probe(source).framerate
        seconds = times[-1] + (times[-1] - times[-2] if len(times) > 1 else 1 / (rate or 1))
        sound = stream_sound(source, SAMPLE_RATE, seconds)
        write_rows(array_file(folder, 0, "sound"), sound, np.float32)
    describe(folder, [name], frame_format, framerate, problems)


def _check_room(folder: Path, name: str, size: int) -> None:
    free = shutil.disk_usage(folder).free
    if size > free:
        raise InputError(
            f"{name}: its frames need {size / 1e9:.1f} GB and the cache's disk has "
            f"{free / 1e9:.1f} GB free; lower the frame rate or size, or set PLAYALONG_CACHE"
        ) from OSError(errno.ENOSPC, "No space left on device")
