"""All that a handler and its worker share. They are on different threads, so neither holds up the other."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from requal.client.endpoints import Locator
from requal.contract.attempts import Assignment, HeartbeatItem
from requal.contract.reports import ReportItem
from requal.contract.states import Ending
from requal.contract.usage import Usage
from requal.worker.logs import LogBuffer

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


@dataclass(eq=False, repr=False)
class JobState:
    assignment: Assignment
    server: Locator
    """Where the claim was made: a local server that is down no longer says where it was."""
    on_update: Callable[[], None]
    on_end: Callable[[ReportItem], None]
    """Called from any thread, once the work has really ended."""
    log: LogBuffer
    reason: Reason | None = None
    ending: Ending | None = None
    """How the service ended the attempt, if it has said. To a handler, most endings are `lost`."""
    stop_seconds: float = 0
    noticed: bool = False
    """The handler has seen the reason, so what it returns may be half done, and is no result."""
    closed: bool = False
    """The work has ended its attempt by itself: by a report, a yield or a confirmation."""
    left_undone: Exception | None = None
    """Why the work is no success, even if its handler returns."""
    updates: dict[str, Any] = field(default_factory=dict)
    """Checked heartbeat fields that the server does not have yet: the latest value of each."""
    usage: Usage | None = None
    """The running totals that the work has stated."""
    started: Latch = field(default_factory=Latch)
    _interrupted: Latch = field(default_factory=Latch)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def attempt_id(self) -> str:
        return self.assignment.attempt.id

    @property
    def checkpoint(self) -> Any:
        return self.updates.get("checkpoint")

    def interrupt(self, reason: Reason, stop_seconds: float) -> None:
        self.stop_seconds, self.reason = stop_seconds, reason
        self._interrupted.set()

    def check(self, wait_seconds: float = 0) -> None:
        if wait_seconds > 0:
            self._interrupted.wait(wait_seconds)
        if self.reason:
            self.noticed = True
            raise Interrupted(self.reason)

    def update(self, **fields: Any) -> None:
        with self._lock:
            is_first = not self.updates
            self.updates.update(fields)
        if is_first:
            self.on_update()

    def heartbeat(self, without: Collection[str] = ()) -> HeartbeatItem:
        with self._lock:
            fields = {name: value for name, value in self.updates.items() if name not in without}
        return HeartbeatItem.model_construct(attempt_id=self.attempt_id, **fields)

    def acknowledge(self, sent: HeartbeatItem) -> None:
        """Forget what the server now has, and keep what has changed since."""
        with self._lock:
            self.updates = {name: new for name, new in self.updates.items() if new is not getattr(sent, name)}
