"""Running independent jobs on local processes or on a Ray cluster."""

import logging
import os
import re
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any, TypeVar

from playalong.core.errors import InputError, require_count
from playalong.core.workers import core_count, serve_only

Job = TypeVar("Job")
_ATTEMPTS = 3  # for a job whose worker dies
_DIED = f"its worker died {_ATTEMPTS} times; memory may have run out"
_USAGE_STATS = "RAY_USAGE_STATS_ENABLED"


def run_jobs(
    function: Callable[[Job], Any],
    jobs: Sequence[Job],
    *,
    workers: int | None = None,
    ray: str | None = None,
) -> Iterator[tuple[Job, Exception | None]]:
    """Yield each job as it ends, with its error if it had one. Jobs leave their results on disk.

    `ray` is a cluster's address. Otherwise `workers` processes run, by default one a core.
    """
    require_count(workers=workers)
    if ray is not None:
        return _on_ray(function, jobs, ray)
    return _on_processes(function, jobs, workers or core_count())


def _on_processes(
    function: Callable[[Job], Any], jobs: Sequence[Job], workers: int
) -> Iterator[tuple[Job, Exception | None]]:
    from loky import ProcessPoolExecutor

    # Each thread minds a pool of one, since a killed process breaks the whole pool that it is in,
    # and a new process for each job would spend seconds on importing torch.
    own, pools, stopping = threading.local(), [], threading.Event()

    def attempt(job: Job) -> Exception | None:
        for _ in range(_ATTEMPTS):
            if getattr(own, "pool", None) is None:
                own.pool = ProcessPoolExecutor(1, initializer=serve_only, initargs=(os.getpid(),))
                pools.append(own.pool)
            error = own.pool.submit(function, job).exception()
            if not isinstance(error, BrokenExecutor) or stopping.is_set():
                return error
            own.pool = None
        return ChildProcessError(_DIED)

    threads = ThreadPoolExecutor(workers)
    try:
        pending = {threads.submit(attempt, job): job for job in jobs}
        for done in as_completed(pending):
            yield pending[done], done.result()
    finally:
        stopping.set()
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _call(function: Callable[[Job], Any], job: Job) -> None:
    function(job)  # Ray takes only plain functions


@contextmanager
def _without_usage_stats() -> Iterator[None]:
    """Ray would otherwise report to its makers. A user's own choice stands."""
    is_chosen = _USAGE_STATS in os.environ
    os.environ.setdefault(_USAGE_STATS, "0")
    try:
        yield
    finally:
        if not is_chosen:
            os.environ.pop(_USAGE_STATS, None)


def _on_ray(
    function: Callable[[Job], Any], jobs: Sequence[Job], address: str
) -> Iterator[tuple[Job, Exception | None]]:
    try:
        import ray
    except ImportError as error:
        raise InputError(
            "--ray needs an extra; in a clone of playalong, run pip install '.[ray]'"
        ) from error
    try:
        # Ray itself would go on trying a wrong address for minutes.
        if host_and_port := re.fullmatch(r"(?:ray://)?([\w.-]+):(\d{1,5})", address):
            socket.create_connection((host_and_port[1], int(host_and_port[2])), 10).close()
        with _without_usage_stats():
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, ValueError, RuntimeError) as error:
        raise InputError(f"{address}: no Ray cluster answers there ({error})") from error
    try:
        # Given any retries at all, Ray retries without end a task that it killed for memory.
        remote: Any = ray.remote(num_cpus=1, max_retries=0)(_call)
        pending = {remote.remote(function, job): (job, 1) for job in jobs}
        while pending:
            (done,), _ = ray.wait(list(pending))
            job, attempts = pending.pop(done)
            try:
                ray.get(done)
            except ray.exceptions.RayTaskError as error:
                yield job, error.cause if isinstance(error.cause, Exception) else error
            except ray.exceptions.RayError as error:
                if attempts < _ATTEMPTS:
                    pending[remote.remote(function, job)] = job, attempts + 1
                else:
                    yield job, ChildProcessError(f"{_DIED} ({type(error).__name__})")
            else:
                yield job, None
    finally:
        ray.shutdown()
