"""Progress on standard error: one line, for the innermost job that is under way."""

import multiprocessing
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

PERCENTAGE = "{desc} {percentage:3.0f}% {elapsed}{postfix}"
"""The `bar_format` of a job that has a budget, and no count of things to do."""
_DELAY, _TICK, _TERMINAL_INTERVAL, _LOG_INTERVAL = 1.0, 0.25, 0.5, 5.0  # seconds

_open: list["Bar"] = []
_is_quiet = ContextVar("is_quiet", default=False)


class Bar(tqdm):
    """A tqdm bar whose clock keeps running through a slow step. A short job shows nothing."""

    monitor_interval = 0  # tqdm's own thread would outlive the job

    def __init__(self, *arguments: Any, disable: bool = False, **options: Any) -> None:
        self._closed, self._is_on_screen = threading.Event(), False
        self._interval = _TERMINAL_INTERVAL if sys.stderr.isatty() else _LOG_INTERVAL
        # The first drawing waits for the delay alone.
        usual: Any = {"delay": _DELAY, "mininterval": _TICK, "miniters": 0, "position": 0}
        usual["disable"] = disable or _is_quiet.get()
        super().__init__(*arguments, **usual | options)
        if not self.disable:
            _open.append(self)
            threading.Thread(target=self._tick, daemon=True).start()

    def _tick(self) -> None:
        while not self._closed.wait(_TICK):
            with self.get_lock():
                if _open and _open[-1] is self:
                    self.update(0)

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        self._is_on_screen, self.mininterval = True, self._interval
        if msg is None:
            self._clear_others()
        return super().display(msg, pos)

    def _clear_others(self) -> None:
        for other in _open:
            if other is not self:
                other.erase()

    def erase(self) -> None:
        """Clear the line, if this bar is what it shows."""
        if self._is_on_screen:
            self.clear(nolock=True)
            self._is_on_screen, self.mininterval = False, _TICK

    def set_postfix_str(self, s: str = "", refresh: bool = False) -> None:
        """The next tick shows it, so that a fast loop cannot flood a log."""
        super().set_postfix_str(s, refresh)

    def close(self) -> None:
        self._closed.set()
        with self.get_lock():
            _open[:] = [each for each in _open if each is not self]
            super().close()


@contextmanager
def stage(name: str, shown: bool = True) -> Iterator[None]:
    """Name a job that cannot count its steps. If it is not `shown`, no bar inside it is either.

    It is also a decorator. Worker processes show no stages, since they share one terminal.
    """
    token = _is_quiet.set(_is_quiet.get() or not shown)
    is_worker = multiprocessing.parent_process() is not None
    try:
        with Bar(desc=name, bar_format="{desc} {elapsed}", leave=False, disable=is_worker):
            yield
    finally:
        _is_quiet.reset(token)


def say(text: str) -> None:
    """Print a line to standard error, without running it into a bar's."""
    with Bar.get_lock():
        for bar in _open:
            bar.erase()
        print(text, file=sys.stderr)
