"""Worker processes that hold games and talk to the process that leads them.

They are spawned by loky, which does not run the caller's script again, and are sent their work
by cloudpickle. So scripts with no `__main__` guard, notebooks and lambdas all work.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

_MOST_BY_DEFAULT = 4
_WATCH_SECONDS = 0.25


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(requested: int | None, *needed: Any) -> int:
    """How many processes, this one included, can share work that depends on `needed`."""
    count = requested or min(core_count(), _MOST_BY_DEFAULT)
    if count == 1 or multiprocessing.current_process().daemon:  # a daemon may have no children
        return 1
    try:
        _dumps(needed)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        warnings.warn(f"using one worker, since others cannot be sent this: {error}", stacklevel=2)
        return 1
    return count


def _dumps(message: Any) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(message)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()  # slow to make


def one_thread() -> AbstractContextManager[None]:
    """Between emulator steps, waking a pool of threads costs these small networks time."""
    return at_most_threads(1)


@contextmanager
def at_most_threads(count: int | None) -> Iterator[None]:
    """Threads that wait for a busy core can slow torch tenfold. None or 0 sets no limit."""
    if count is None or count < 1:
        yield
        return
    import cv2

    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):  # a job that has no use for it need not wait a second
            stack.callback(torch.set_num_threads, before := torch.get_num_threads())
            torch.set_num_threads(count := min(count, before))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(0 if count == 1 else count)
        with _thread_pools().limit(limits=count, user_api="blas"):
            yield


def serve_only(leader: int) -> None:
    """In a new worker: end when the leader does, however it does, and leave Ctrl-C to it."""
    import psutil
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(leader)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # standard output is for the leader's result alone
    sys.stdout = sys.stderr
    threading.Thread(target=watch, daemon=True).start()


class _Dismissed(BaseException):
    """Sent by the leader to end a piece of work, and sent back when it has ended."""


class Pipe:
    """One end of a pipe between the leader and a worker."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def send(self, message: Any) -> None:
        with suppress(ConnectionError):  # the next `receive` says why
            self._connection.send_bytes(_dumps(message))

    def receive(self) -> Any:
        """The next message. An error in the worker is raised here."""
        try:
            message = self._connection.recv()
        except (EOFError, ConnectionError) as error:
            raise ChildProcessError("a worker process died; memory may have run out") from error
        if isinstance(message, BaseException):
            raise message
        return message


class _Worker:
    def __init__(self, imports: tuple[str, ...]) -> None:
        from loky.backend.context import get_context

        self._end, theirs = multiprocessing.Pipe()
        self._process = get_context("loky").Process(
            target=_serve, args=(theirs, os.getpid(), imports), daemon=True
        )
        self._process.start()
        theirs.close()
        self.pipe = Pipe(self._end)

    def dismiss(self) -> None:
        self.pipe.send(_Dismissed())
        with suppress(_Dismissed):
            while True:
                self.pipe.receive()

    def kill(self) -> None:
        import psutil

        with suppress(psutil.NoSuchProcess):  # not SIGTERM, which pygame catches and ignores
            psutil.Process(self._process.pid).kill()
        self._process.join()
        self._end.close()


def _serve(connection: Any, leader: int, imports: tuple[str, ...]) -> None:
    serve_only(leader)
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that are yet to be imported
    pipe = Pipe(connection)
    for module in imports:
        import_module(module)
    while True:
        try:
            work, number = pipe.receive()
            with one_thread():
                work(number, pipe)
        except ChildProcessError:  # the leader has gone
            return
        except _Dismissed as dismissal:
            pipe.send(dismissal)
        except Exception as error:
            error.add_note(f"In a worker process:\n{traceback.format_exc()}")
            pipe.send(error)


_idle: ContextVar[list[_Worker] | None] = ContextVar("idle", default=None)


@contextmanager
def standing_by(count: int, *imports: str) -> Iterator[None]:
    """Start workers now, so that their slow `imports` overlap other work, and reuse them."""
    idle = [_Worker(imports) for _ in range(count)]
    token = _idle.set(idle)
    try:
        yield
    finally:
        _idle.reset(token)
        for worker in idle:
            worker.kill()


@contextmanager
def working(count: int, work: Callable[[int, Pipe], None]) -> Iterator[list[Pipe]]:
    """Run `work(number, pipe)` in `count` workers, numbered from 1, while the block lasts.

    Every process has one thread meanwhile.
    """
    idle, busy = _idle.get(), []
    try:
        for _ in range(count):
            busy.append(idle.pop() if idle else _Worker(()))
        for number, worker in enumerate(busy, 1):
            worker.pipe.send((work, number))
        with one_thread():
            yield [worker.pipe for worker in busy]
        while idle is not None and busy:
            busy[-1].dismiss()
            idle.append(busy.pop())
    finally:
        for worker in busy:
            worker.kill()


class _Task:
    def __init__(self, work: Callable[[], Any]) -> None:
        self._idle = _idle.get()
        self.worker: _Worker | None = self._idle.pop() if self._idle else _Worker(())
        self.worker.pipe.send((lambda _, pipe: pipe.send(work()), 1))

    def result(self) -> Any:
        if self.worker is not None:
            self._result = self.worker.pipe.receive()
            if self._idle is not None:
                self._idle.append(self.worker)
            else:
                self.worker.kill()
            self.worker = None
        return self._result


@contextmanager
def in_background(work: Callable[[], Any]) -> Iterator[Callable[[], Any]]:
    """Start `work` in a worker. What this gives waits for the result, and frees the worker."""
    task = _Task(work)
    try:
        yield task.result
    finally:
        if task.worker is not None:
            task.worker.kill()
