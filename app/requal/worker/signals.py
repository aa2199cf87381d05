"""SIGTERM and Ctrl-C, and the promise that a terminated worker exits whatever hangs."""

import faulthandler
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_EXIT_SECONDS = 9.5


class Signals:
    """The first signal starts the drain, and a second ends it."""

    def __init__(self, stop: Callable[[bool], None], drain_seconds: float) -> None:
        self.received: int | None = None
        self._stop = stop
        self._drain_seconds = drain_seconds

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Only the main thread can handle signals. One that the parent had ignored stays ignored."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = [n for n in (signal.SIGTERM, signal.SIGINT) if signal.getsignal(n) is not signal.SIG_IGN]
        before = {number: signal.signal(number, self._receive) for number in numbers if is_main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def drained(self) -> None:
        if self.received == signal.SIGTERM:
            _exit_after(_EXIT_SECONDS)

    def _receive(self, number: int, _: object) -> None:
        drain = self.received is None
        if drain and number == signal.SIGTERM:
            _exit_after(self._drain_seconds + _EXIT_SECONDS)
        self.received = self.received or number
        self._stop(drain)


def _exit_after(seconds: float) -> None:
    # This timer needs no interpreter lock. It dumps to nowhere, since a full pipe would block it.
    faulthandler.dump_traceback_later(seconds, exit=True, file=_nowhere())


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)
