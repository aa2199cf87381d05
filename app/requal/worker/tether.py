"""All that a handler and its worker share. They are on different threads, so neither holds up the other."""

import threading
from collections.abc import Callable
from typing import Any, Literal

from requal.contract.attempts import HeartbeatItem
from requal.contract.states import Ending

Reason = Literal["stop", "lost", "deadline", "shutdown"]


class Interrupted(BaseException):
    """The work must end now. Like a cancellation, it passes through `except Exception`."""

    def __init__(self, reason: Reason, summary: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.summary = summary
        """How far the work had got, if that is known."""


class Latch:
    """An event that is set once. Each task needs two, and a `threading.Event` takes far longer to make."""

    def __init__(self) -> None:
        self._shut = threading.Lock()
        self._shut.acquire()
        self._is_set = False

    def set(self) -> None:
        """Only one thread may call it."""
        if not self._is_set:
            self._is_set = True
            self._shut.release()

    def wait(self, seconds: float) -> None:
        if not self._is_set and self._shut.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
            self._shut.release()


class Tether:
    def __init__(self, attempt_id: str, on_news: Callable[[], None]) -> None:
        self.attempt_id = attempt_id
        self.reason: Reason | None = None
        self.ending: Ending | None = None
        """How the service ended the attempt, if it has said. To a handler, most endings are `lost`."""
        self.wind_down_seconds = 0.0
        self.told = False
        """The handler has heard the reason, so what it returns may be half done, and is no result."""
        self.closed = False
        """The work has ended its attempt by itself: by a report, a yield or a confirmation."""
        self._pulled = Latch()
        self._on_news = on_news
        self._lock = threading.Lock()
        self._news: dict[str, Any] = {}

    def pull(self, reason: Reason, wind_down_seconds: float) -> None:
        self.wind_down_seconds, self.reason = wind_down_seconds, reason
        self._pulled.set()

    def check(self, wait_seconds: float = 0) -> None:
        if wait_seconds > 0:
            self._pulled.wait(wait_seconds)
        if self.reason:
            self.told = True
            raise Interrupted(self.reason)

    def tell(self, **news: Any) -> None:
        """Checked fields for the next heartbeat. Only the latest value of each is kept."""
        with self._lock:
            was_quiet = not self._news
            self._news.update(news)
        if was_quiet:
            self._on_news()

    @property
    def has_news(self) -> bool:
        return bool(self._news)

    @property
    def checkpoint(self) -> Any:
        """One that the server does not have yet, or None."""
        return self._news.get("checkpoint")

    def heartbeat(self, without: str | None = None) -> HeartbeatItem:
        with self._lock:
            fields = {name: value for name, value in self._news.items() if name != without}
        return HeartbeatItem.model_construct(attempt_id=self.attempt_id, **fields)

    def heard(self, sent: HeartbeatItem) -> None:
        """Forget what the server now has, and keep what has changed since."""
        with self._lock:
            self._news = {
                name: value for name, value in self._news.items() if value is not getattr(sent, name)
            }
