"""Every polite request to end the process unwinds the main thread, as Ctrl-C does, and starts a deadline."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Under the promised ten seconds, which is also how long `docker stop` waits.
_LAST_RESORT_SECONDS = 9.7


@contextmanager
def interruptible() -> Iterator[None]:
    """The first signal raises KeyboardInterrupt. Later ones must not cut the clean-up short."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            _set_deadline()
            raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in _requests_to_end()}
    try:
        yield
    finally:
        if not interrupted:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _requests_to_end() -> list[signal.Signals]:
    if sys.platform == "win32":
        return [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


def _set_deadline() -> None:
    """The kernel ends the process at the alarm, even if the clean-up itself is what hangs."""
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, _LAST_RESORT_SECONDS)
