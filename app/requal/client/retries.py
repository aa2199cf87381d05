"""When to try again, and how long to wait first."""

import random
import time
from datetime import UTC, datetime

import httpx

from requal.contract._headers import retry_after_seconds

# The errors that httpx raises before it has written any of a request.
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.UnsupportedProtocol)
TRANSIENT_STATUSES = frozenset({429, 502, 503, 504})

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0


class Backoff:
    """Pauses that double, with jitter, within a budget that starts at the first failure."""

    def __init__(self, budget_seconds: float) -> None:
        self._budget_seconds = budget_seconds
        self._give_up_at: float | None = None
        self._ceiling = _FIRST_PAUSE_SECONDS

    def next_pause(self, at_least: float = 0) -> float | None:
        """None when it is time to give up."""
        now = time.monotonic()
        if self._give_up_at is None:
            self._give_up_at = now + self._budget_seconds
        pause = at_least + self._ceiling * random.uniform(0.5, 1)
        self._ceiling = min(2 * self._ceiling, _LONGEST_PAUSE_SECONDS)
        return pause if now + pause <= self._give_up_at else None


def retry_after(response: httpx.Response) -> float:
    return retry_after_seconds(response.headers.get("Retry-After", ""), datetime.now(UTC))
