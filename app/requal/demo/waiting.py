"""Waiting for something to happen, which is also the only place where Ctrl-C takes effect.

An exception that could strike anywhere might do so between starting a process and noting it for the end.
"""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

TIMEOUT_SECONDS = 60
_GAP_SECONDS = 0.05

_signals_heard: list[int] = []


class DemoFailed(Exception):
    """Something did not happen as it must."""


@contextmanager
def interruptions_deferred() -> Iterator[None]:
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, lambda n, _: _signals_heard.append(n)) for number in heeded}
    try:
        yield
    finally:
        _signals_heard.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


def wait_for(what: str, look: Callable[[], T | None], seconds: float = TIMEOUT_SECONDS) -> T:
    """Look until the answer is true, and return it."""
    deadline = time.monotonic() + seconds
    while not _signals_heard:
        if found := look():
            return found
        if time.monotonic() > deadline:
            raise DemoFailed(f"Waited {seconds:g} s in vain for {what}.")
        time.sleep(_GAP_SECONDS)
    raise KeyboardInterrupt
