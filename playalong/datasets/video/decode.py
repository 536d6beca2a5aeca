"""Frames and sound from any one source: a file, a Clip, numbered images or an array."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.errors import InputError, require_positive
from playalong.core.frames import FrameFormat, prepare_frame
from playalong.core.storage import PathLike
from playalong.datasets.video.array import SAMPLE_RATE, Video
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.container import Report, open_video
from playalong.datasets.video.hdf5 import episodes_in, is_hdf5
from playalong.datasets.video.images import ImageSequence, UntimedGif, only_sequence
from playalong.datasets.video.limits import check_framerate, check_length, check_size
from playalong.datasets.video.orientation import Orientation
from playalong.datasets.video.sound import has_sound, sound_chunks
from playalong.datasets.video.timing import Timed, resample

Source = PathLike | Clip | np.ndarray | Sequence[np.ndarray]

# Images and arrays have no times. They count as this rate, unless the caller names another.
UNTIMED_FRAMERATE = 15.0


@dataclass(frozen=True)
class VideoInfo:
    """The size of the frames that `read_frames` gives, and the header's rate and length."""

    width: int
    height: int
    framerate: float | None
    seconds: float | None


def source_name(source: Source) -> str:
    if clip := as_clip(source):
        return clip.name or os.fspath(clip.path)
    return source.name if isinstance(source, Video) else "array of frames"


def as_clip(source: Source) -> Clip | None:
    """The source as a Clip, or None if it is an array."""
    if isinstance(source, str | os.PathLike):
        return Clip(source)
    return source if isinstance(source, Clip) else None


def read_frames(source: Source, framerate: float | None = None) -> Iterator[np.ndarray]:
    """Upright RGB uint8 frames with square pixels, all of one size, in one pass.

    With `framerate`, each is the frame on show at its time. A damaged file warns and goes on.
    """
    return (frame for _, frame in timed_frames(source, framerate))


def warn(problem: str) -> None:
    warnings.warn(problem, stacklevel=3)


def timed_frames(
    source: Source,
    framerate: float | None = None,
    report: Report = warn,
    wanted: FrameFormat | None = None,
) -> Iterator[tuple[float, np.ndarray]]:
    """`read_frames`, with each frame's seconds after the first.

    If only frames of the `wanted` size are needed, they may come already shrunk to it.
    """
    check_framerate(framerate)
    name, clip = source_name(source), as_clip(source)
    rate = framerate or UNTIMED_FRAMERATE
    if clip is None:
        frames = _array_frames(source, rate)
        size = FrameFormat(*_array_size(source))
        yield from _chosen(Clip(name), frames, framerate, size, lambda frame: frame)
        return
    size = FrameFormat(*_full_size(clip))
    if _is_images(clip):
        sequence = _sequence(clip)
        check_length(name, _length_within(clip, sequence.count() / rate) or 0)
        images = _image_frames(sequence, rate, report)
        yield from _chosen(clip, images, framerate, size, lambda frame: frame)
        return
    with open_video(clip.path) as file:
        first = file.first_frame()
    orientation, stored = Orientation.of(first), None
    # Averaging before the change to RGB is several times faster, and differs only at hard edges.
    if wanted and not clip.crop and first.format.name == "yuv420p":
        sides = (wanted.width, wanted.height)[:: -1 if orientation.transposed else 1]
        if 2 * sides[0] <= first.width and 2 * sides[1] <= first.height:
            size, stored = FrameFormat(wanted.width, wanted.height), sides
    with open_video(clip.path) as file:
        check_length(name, _length_within(clip, file.seconds) or 0)
        decoded = file.frames(clip.start or 0, report)
        yield from _chosen(
            clip,
            decoded,
            framerate,
            size,
            lambda frame: orientation.upright(file.pixels(frame, stored)),
        )


def _chosen(
    clip: Clip,
    frames: Iterable[Timed[Any]],
    framerate: float | None,
    size: FrameFormat,
    pixels_of: Callable[[Any], np.ndarray],
) -> Iterator[tuple[float, np.ndarray]]:
    """Apply the clip and the rate, converting only the frames that are kept."""
    name, start = source_name(clip), clip.start or 0.0
    x, y, width, height = _crop_within(clip, size.width, size.height)
    length, any_kept = 0.0, False

    def measured() -> Iterator[Timed[Any]]:
        nonlocal length
        for timed in frames:
            length = timed[1]
            check_length(name, _length_within(clip, length) or 0)  # a header can understate it
            yield timed

    for time, frame in resample(measured(), framerate, start, clip.end):
        try:
            whole = prepare_frame(np.ascontiguousarray(pixels_of(frame)), size)
        except InputError as error:
            raise InputError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from error
        any_kept = True
        yield time, np.ascontiguousarray(whole[y : y + height, x : x + width])
    if not any_kept:
        raise InputError(f"{name}: has no frame from {start:g} s on; it lasts {length:.1f} s")


def probe(source: Source) -> VideoInfo:
    """Describe a source, after its Clip's times and crop, from its header and first frame."""
    clip = as_clip(source)
    if clip is None:
        times = _times_of(source)
        if times is None or len(times) < 2:
            return VideoInfo(*_array_size(source), None, None)
        rate = float((len(times) - 1) / times[-1])
        return VideoInfo(*_array_size(source), rate, len(times) / rate)
    _, _, width, height = _crop_within(clip, *_full_size(clip))
    if _is_images(clip):
        return VideoInfo(width, height, None, None)
    with open_video(clip.path) as file:
        seconds = _length_within(clip, file.seconds)
        check_length(file.name, seconds or 0)
        return VideoInfo(width, height, file.framerate, seconds)


def frame_count(source: Source, framerate: float | None) -> int | None:
    """How many frames `read_frames` will give, if a header tells."""
    clip, info = as_clip(source), probe(source)
    seconds, rate = info.seconds, framerate or info.framerate
    if clip is not None and _is_images(clip):
        rate = framerate or UNTIMED_FRAMERATE
        seconds = _length_within(clip, _sequence(clip).count() / rate)
        check_length(source_name(clip), seconds or 0)
    return math.ceil(seconds * rate) if seconds and rate else None


def read_sound(source: Source, sample_rate: int = SAMPLE_RATE) -> np.ndarray | None:
    """Float32 mono sound from the first frame to the end of the last, or None if there is none."""
    require_positive(sample_rate=sample_rate)
    if not source_has_sound(source):
        return None
    seconds = probe(source).seconds
    if seconds is None:
        seconds = max(time for time, _ in timed_frames(source))
    return np.concatenate([np.empty(0, np.float32), *stream_sound(source, sample_rate, seconds)])


def source_has_sound(source: Source) -> bool:
    clip = as_clip(source)
    if clip is None:
        return isinstance(source, Video) and source.sound is not None
    if _is_images(clip):
        return False
    with open_video(clip.path) as file:
        return has_sound(file)


def stream_sound(source: Source, sample_rate: int, seconds: float) -> Iterator[np.ndarray]:
    """The first `seconds` of a source's sound, a piece at a time."""
    if clip := as_clip(source):
        yield from sound_chunks(clip.path, sample_rate, clip.start or 0, seconds)
    elif isinstance(source, Video) and source.sound is not None:
        total = round(seconds * sample_rate)
        for done in range(0, total, sample_rate):
            wanted = np.arange(min(sample_rate, total - done)) * SAMPLE_RATE / sample_rate
            second = source.sound[done // sample_rate * SAMPLE_RATE :][: SAMPLE_RATE + 1]
            second = np.append(second, np.float32(0))
            yield np.interp(wanted, np.arange(len(second)), second).astype(np.float32)


def _is_images(clip: Clip) -> bool:
    is_listed = isinstance(clip.path, ImageSequence) or Path(clip.path).is_dir()
    return is_listed or is_hdf5(clip.path) or _untimed_gif(clip) is not None


def _untimed_gif(clip: Clip) -> UntimedGif | None:
    is_a_file = not isinstance(clip.path, ImageSequence) and Path(clip.path).is_file()
    return UntimedGif.at(clip.path) if is_a_file else None


def _sequence(clip: Clip) -> ImageSequence:
    if isinstance(clip.path, ImageSequence) or not is_hdf5(clip.path):
        return _untimed_gif(clip) or only_sequence(clip.path)
    first, *others = episodes_in(clip.path, clip.key)
    if others:
        raise InputError(
            f"{clip.path}: holds {1 + len(others)} episodes; give one's key, such as {first.key}"
        )
    return first


def _full_size(clip: Clip) -> tuple[int, int]:
    """The first frame's size as shown, to which any later size is fitted."""
    if _is_images(clip):
        _, _, image = next(_image_frames(_sequence(clip), 1, lambda problem: None))
        height, width = image.shape[:2]
    else:
        with open_video(clip.path) as file:
            first = file.first_frame()
            width, height = Orientation.of(first).shown_size(first, file.pixel_aspect)
    check_size(source_name(clip), width, height)
    return width, height


def _crop_within(clip: Clip, width: int, height: int) -> tuple[int, int, int, int]:
    crop = clip.crop or (0, 0, width, height)
    if crop[0] + crop[2] > width or crop[1] + crop[3] > height:
        raise InputError(
            f"{source_name(clip)}: the crop (x, y, width, height) {crop} "
            f"reaches outside its {width}x{height} picture"
        )
    return crop


def _length_within(clip: Clip, seconds: float | None) -> float | None:
    if seconds is None:
        return None
    return max(0.0, min(seconds, clip.end or seconds) - (clip.start or 0))


def _image_frames(
    sequence: ImageSequence, rate: float, report: Report
) -> Iterator[Timed[np.ndarray]]:
    unreadable, is_empty = [], True
    for index, (name, image) in enumerate(sequence.images()):
        if image is None:
            unreadable.append(name)
        else:
            is_empty = False
            yield index / rate, (index + 1) / rate, image
    if is_empty:
        raise InputError(f"{sequence.name}: none of its images can be read")
    if unreadable:
        listed = ", ".join(unreadable[:5]) + (", ..." if len(unreadable) > 5 else "")
        report(f"{sequence.name}: left out {len(unreadable)} unreadable image(s): {listed}")


def _times_of(frames: Any) -> np.ndarray | None:
    return frames.times if isinstance(frames, Video) else None


def _array_size(frames: Any) -> tuple[int, int]:
    name = source_name(frames)
    try:
        first = np.asarray(frames[0]) if len(frames) else None
    except (TypeError, KeyError, ValueError) as error:
        raise InputError(
            f"a video is a path, a Clip or an array of frames, not {type(frames).__name__}"
        ) from error
    if first is None:
        raise InputError(f"{name}: has no frames")
    is_colour_row = first.ndim == 2 and first.shape[1] in (1, 3, 4)
    if first.ndim not in (2, 3) or not first.size or is_colour_row:
        raise InputError(
            f"{name}: must be shaped (frames, height, width) or (frames, height, width, channels), "
            f"not {(len(frames), *first.shape)}"
        )
    check_size(name, first.shape[1], first.shape[0])
    return first.shape[1], first.shape[0]


def _array_frames(frames: Any, rate: float) -> Iterator[Timed[np.ndarray]]:
    times = _times_of(frames)
    if times is None:
        times = np.arange(len(frames)) / rate
    last_gap = times[-1] - times[-2] if len(times) > 1 else 1 / rate
    for index, time in enumerate(times):
        yield float(time), float(time + last_gap), np.asarray(frames[index])
