"""Tuning the process. A command owns its process and may; a library call leaves it alone."""

import atexit
import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from malloc.h
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1}
# Settings cannot be read back. These are where glibc's own end up once large blocks are freed.
_USUAL = {_MMAP_MAX: 65_536, _MMAP_THRESHOLD: 32 * 2**20, _TRIM_THRESHOLD: 64 * 2**20}

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
# Torch's threads spin while they wait for each other. At the usual 300,000 turns, training is less
# than half as fast whenever another program needs a core. On an idle machine this costs under 3%.
_SPINS = "5000"

_is_ours = ContextVar("is_ours", default=False)


def _collect_once() -> None:
    """Python would collect several times as it exits. With none, ALE prints its states as leaks."""
    gc.collect()
    gc.freeze()


@contextmanager
def owning_the_process() -> Iterator[None]:
    """Looking for cycles among torch's objects, as it runs and exits, costs a command a second."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", _SPINS)  # it is read when torch is imported
    token, thresholds = _is_ours.set(True), gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *thresholds[1:])
    atexit.unregister(_collect_once)
    atexit.register(_collect_once)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        _is_ours.reset(token)


def may_tune() -> bool:
    return _is_ours.get()


def _is_tuned_by_the_user() -> bool:
    names = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "MALLOC_MMAP_MAX_")
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    return "glibc.malloc." in tunables or any(name in os.environ for name in names)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc hands each large tensor back to the kernel, and the next step faults it in again."""
    if not may_tune() or platform.libc_ver()[0] != "glibc" or _is_tuned_by_the_user():
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in _KEEPING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
