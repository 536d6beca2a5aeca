"""Folders of numbered images, and GIFs with no times, read as videos."""

import io
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from playalong.core.errors import InputError
from playalong.core.storage import PathLike
from playalong.datasets.video.limits import MAX_SIDE, check_size

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm"}
_NUMBER = re.compile(r"(\d+)")
_UNREADABLE = (OSError, EOFError, IndexError, ValueError, Image.DecompressionBombError)


@dataclass(frozen=True)
class ImageSequence(os.PathLike[str]):
    """Images in order. As a path it is their folder, or a pattern if the folder has several."""

    name: str
    files: tuple[Path, ...]

    def __fspath__(self) -> str:
        return self.name

    def count(self) -> int:
        return len(self.files)

    def images(self) -> Iterator[tuple[str, np.ndarray | None]]:
        """Each one's name, and its picture if it can be read."""
        return ((file.name, read_image(file)) for file in self.files)


@dataclass(frozen=True)
class UntimedGif(ImageSequence):
    """A GIF with no delays between its pictures. FFmpeg would give only the first."""

    @classmethod
    def at(cls, path: PathLike) -> "UntimedGif | None":
        with suppress(*_UNREADABLE), Image.open(path, formats=["GIF"]) as gif:
            if "duration" not in gif.info and gif.is_animated:  # type: ignore[attr-defined]
                return cls(os.fspath(path), (Path(path),))
        return None

    def count(self) -> int:
        with suppress(*_UNREADABLE), Image.open(self.name) as gif:
            return gif.n_frames  # type: ignore[attr-defined]
        return 1

    def images(self) -> Iterator[tuple[str, np.ndarray | None]]:
        with Image.open(self.name) as gif:
            for number in range(self.count()):
                picture = None
                check_size(self.name, *gif.size)
                with suppress(*_UNREADABLE):
                    gif.seek(number)
                    picture = np.array(gif.convert("RGB"))
                yield str(number), picture


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10."""
    parts = _NUMBER.split(path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def image_sequences(folder: Path, files: Iterable[Path]) -> list[ImageSequence]:
    """Group the images whose names differ only by number. A lone image is not a video."""
    files = sorted(files, key=natural_order)
    others = {file.stem for file in files if file.suffix.lower() in (".mp4", ".mkv", ".webm")}
    alike = defaultdict(list)
    for file in files:
        is_thumbnail = file.stem in others
        if file.suffix.lower() in IMAGE_SUFFIXES and not is_thumbnail:
            alike[_NUMBER.sub("0", file.stem), file.suffix.lower()].append(file)
    runs = [run for group in alike.values() if len(group) > 1 for run in _split_runs(group)]
    return [
        ImageSequence(str(folder if len(runs) == 1 else _pattern(run[0])), tuple(run))
        for run in runs
    ]


def _pattern(file: Path) -> Path:
    return file.with_stem(re.sub(r"\d+(?=\D*$)", "*", file.stem))


def _split_runs(files: list[Path]) -> list[list[Path]]:
    """Part run1_000.png from run2_000.png: each run counts again from the same number."""
    runs = defaultdict(list)
    for file in files:
        runs[_pattern(file)].append(file)
    if len(runs) == 1 or min(map(len, runs.values())) < 2:
        return [files]
    first_numbers = {int(_NUMBER.findall(run[0].stem)[-1]) for run in runs.values()}
    return list(runs.values()) if len(first_numbers) == 1 else [files]


def only_sequence(folder: PathLike) -> ImageSequence:
    if isinstance(folder, ImageSequence):
        return folder
    visible = (file for file in Path(folder).iterdir() if not file.name.startswith("."))
    sequences = image_sequences(Path(folder), visible)
    if len(sequences) != 1:
        raise InputError(
            f"{folder}: holds {len(sequences)} series of numbered images; "
            "give one video file, or a folder with one series"
        )
    return sequences[0]


def read_image(file: Path) -> np.ndarray | None:
    """Upright 8-bit RGB, or None if the file is not a readable image."""
    try:
        return decode_image(str(file), np.fromfile(file, np.uint8))
    except OSError:
        return None


def decode_image(name: str, encoded: np.ndarray) -> np.ndarray | None:
    """Its size is checked from its header, since a small file can hold an enormous picture."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(encoded.data)) as image,
        ):
            check_size(name, *image.size)
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: is over the limit of {MAX_SIDE} pixels a side") from error
    except OSError:  # OpenCV may still know the format
        pass
    try:
        return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    except cv2.error:
        return None
