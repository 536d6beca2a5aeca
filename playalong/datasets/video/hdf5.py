"""Robot episodes in HDF5 files, as raw arrays or as encoded images."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.errors import InputError
from playalong.core.storage import PathLike
from playalong.datasets.video.images import ImageSequence, decode_image, natural_order
from playalong.datasets.video.limits import MAX_SIDE, check_size

HDF5_SUFFIXES = {".h5", ".hdf5", ".h5f"}
_CHANNELS = (1, 3, 4)
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG")
_NUMBERED = re.compile(r".*\d")
_EPISODE = re.compile(r"(demo|episode|ep|traj|trajectory|rollout|run|trial)[-_]?\d+", re.IGNORECASE)
_CAMERA = re.compile(r"cam|view|sensor|robot|arm|wrist|image|rgb|^obs", re.IGNORECASE)
_LIBERO_CAMERAS = ("agentview_rgb", "eye_in_hand_rgb")


@dataclass(frozen=True)
class Episode(ImageSequence):
    """One array of a file's. As a path it is the file, with the key if there are several."""

    key: str

    def count(self) -> int:
        with _opened(self.files[0]) as file:
            return len(file[self.key])

    def images(self) -> Iterator[tuple[str, np.ndarray | None]]:
        with _opened(self.files[0]) as file:
            frames = file[self.key]
            is_planar = frames.ndim == 4 and frames.shape[3] not in _CHANNELS
            if frames.ndim > 2:
                height, width = frames.shape[1 + is_planar : 3 + is_planar]
                check_size(self.name, width, height)
            rows = -1 if _is_upside_down(file, self.key) else 1
            # ALOHA hands RGB to OpenCV's encoder, which takes it for BGR.
            channels = -1 if frames.ndim < 3 and file.attrs.get("compress") else 1
            for index, row in enumerate(frames):
                if frames.ndim < 3:
                    row = decode_image(self.name, np.frombuffer(bytes(row), np.uint8))
                elif is_planar:
                    row = np.moveaxis(row, 0, 2)
                yield str(index), None if row is None else row[::rows, ..., ::channels]


def _is_upside_down(file: Any, key: str) -> bool:
    """LIBERO stores what OpenGL draws, whose first row is the lowest, and says so."""
    about = file["data"].attrs if "data" in file else {}
    if "macros_image_convention" in about:
        return about["macros_image_convention"] in ("opengl", b"opengl")
    return key.startswith("data/") and key.endswith(_LIBERO_CAMERAS)


def is_hdf5(path: PathLike) -> bool:
    return Path(path).suffix.lower() in HDF5_SUFFIXES and Path(path).is_file()


@contextmanager
def _opened(path: PathLike) -> Iterator[Any]:
    try:
        import h5py
    except ImportError as error:
        raise InputError(
            f"{path}: HDF5 needs an extra; in a clone of playalong, run pip install '.[hdf5]'"
        ) from error
    try:
        with h5py.File(path, "r") as file:
            yield file
    except OSError as error:  # with no number, which as a cause would pass for a full disk
        raise InputError(f"{path}: cannot be read as HDF5 ({error})") from None


def episodes_in(path: PathLike, key: str | None) -> list[Episode]:
    """Every array of pictures whose key ends in `key`. With none, there must be one camera."""
    with _opened(path) as file:
        keys: list[str] = []
        file.visititems(lambda name, item: keys.append(name) if _holds_pictures(item) else None)
    if not keys:
        raise InputError(f"{path}: holds no uint8 frames, JPEGs or PNGs")
    if "next_obs" not in (key or ""):  # robomimic's copy of each camera, one step later
        held = set(keys)
        keys = [n for n in keys if "/next_obs/" not in n or n.replace("/next_", "/") not in held]
    offered = ", ".join(sorted(set(map(_camera, keys))))
    if key is not None:
        keys = [name for name in keys if f"/{name}".endswith(f"/{key.strip('/')}")]
    if len(set(map(_camera, keys))) != 1:
        cause = "has several cameras" if keys else f"has no pictures under {key!r}"
        raise InputError(f"{path}: {cause}; give --key (a Clip's key) from {offered}")
    keys.sort(key=lambda name: natural_order(Path(name.replace("/", " "))))
    return [
        Episode(os.fspath(path) + f"/{name}" * (len(keys) > 1), (Path(path),), name)
        for name in keys
    ]


def _camera(name: str) -> str:
    """What follows an episode's number, as in `data/demo_3/obs/wrist`. Cameras have numbers too."""
    parts = name.split("/")
    for at, part in enumerate(parts):
        is_last = at == len(parts) - 1
        may_be_episode = _NUMBERED.fullmatch(part) and not is_last
        if _EPISODE.fullmatch(part) or (
            may_be_episode and not any(map(_CAMERA.search, parts[max(0, at - 1) : at + 1]))
        ):
            return "/".join(parts[at + 1 :])
    return name


def _holds_pictures(item: Any) -> bool:
    shape = getattr(item, "shape", None)
    if not shape or not all(shape):
        return False
    if len(shape) > 2:
        has_channels = len(shape) == 3 or shape[1] in _CHANNELS or shape[-1] in _CHANNELS
        return item.dtype == np.uint8 and len(shape) < 5 and has_channels
    is_bytes = item.dtype.kind in "SOV" if len(shape) == 1 else item.dtype == np.uint8
    is_too_long = len(shape) == 2 and shape[1] > 4 * MAX_SIDE**2
    return is_bytes and not is_too_long and bytes(item[0]).startswith(_SIGNATURES)
