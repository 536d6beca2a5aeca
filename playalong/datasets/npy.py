"""Writing and opening .npy files that are larger than memory."""

import mmap
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

_CHUNK_BYTES = 2**22
_SPARE_FILES = 128


def map_array(path: Path) -> np.memmap:
    """Open an array read-only, without reading it."""
    with path.open("rb") as file:
        _allow_open_files(file.fileno() + _SPARE_FILES)
    return np.lib.format.open_memmap(path, "r")


def _allow_open_files(count: int) -> None:
    """Each mapping holds a file open, and the usual soft limit is only 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            wanted = 2 * count if hard == resource.RLIM_INFINITY else min(2 * count, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def write_rows(
    path: Path, chunks: Iterable[np.ndarray], dtype: type, row_shape: tuple[int, ...] = ()
) -> int:
    """Write `chunks` end to end as one array, and return its length."""
    rows = 0
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (0, *row_shape)}
    with path.open("wb") as file:
        # NumPy pads the header so that the first axis can grow in place.
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in chunks:
            file.write(np.ascontiguousarray(chunk, dtype).data)
            rows += len(chunk)
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, {**header, "shape": (rows, *row_shape)})
    return rows


def copy_rows(path: Path, array: np.ndarray) -> None:
    """Write a read-only, perhaps memory-mapped, array without keeping all of it resident."""
    write_rows(path, _chunks(array), array.dtype.type, array.shape[1:])


def _chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    mapping: Any = getattr(array, "_mmap", None)
    step = max(1, _CHUNK_BYTES * len(array) // max(1, array.nbytes))
    for start in range(0, len(array), step):
        yield array[start : start + step]
        if mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)
