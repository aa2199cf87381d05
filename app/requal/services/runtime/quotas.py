"""What one credential may take of one replica, so that a runaway agent cannot starve others' heartbeats."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from weakref import WeakValueDictionary

from requal.contract.errors import refusal
from requal.store.database.pool import overloaded

_BURST_SECONDS = 2
_TURN_SECONDS = 3
# Kept for what every worker needs: authentication, heartbeats and the service's own beat.
_RESERVED_CONNECTIONS = 2


class Quotas:
    def __init__(
        self, pool_size: int, requests_per_second: int = 2_000, parked_requests: int = 1_000
    ) -> None:
        self.requests_per_second = requests_per_second
        self.parked_requests = parked_requests
        self._paid_until: dict[str, float] = {}
        self._forget_at = 0.0
        self._parked: Counter[str] = Counter()
        shared = max(1, pool_size - _RESERVED_CONNECTIONS)
        self._all_turns = asyncio.Semaphore(shared)
        self._turns_each = (shared + 1) // 2
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def admit(self, token_hash: str) -> None:
        """Each request takes up its share of a second. This comes before any look at the database."""
        if not self.requests_per_second:
            return
        now = time.monotonic()
        if now >= self._forget_at:
            self._paid_until = {token: until for token, until in self._paid_until.items() if until > now}
            self._forget_at = now + _BURST_SECONDS
        paid_until = max(now, self._paid_until.get(token_hash, now)) + 1 / self.requests_per_second
        if paid_until > now + _BURST_SECONDS:
            raise refusal(
                "rate_limited",
                f"A token may make {self.requests_per_second} requests a second. Slow down, or use batches.",
            )
        self._paid_until[token_hash] = paid_until

    @contextmanager
    def parking(self, credential: str) -> Iterator[None]:
        if self._parked[credential] >= self.parked_requests:
            raise refusal(
                "rate_limited",
                f"A token may have {self.parked_requests} requests waiting. Let some end first.",
            )
        self._parked[credential] += 1
        try:
            yield
        finally:
            self._parked[credential] -= 1
            if not self._parked[credential]:
                del self._parked[credential]

    @asynccontextmanager
    async def turn(self, credential: str) -> AsyncIterator[None]:
        """For a request that needs a connection to itself. It waits behind its own credential's first."""
        own = self._turns.setdefault(credential, asyncio.Semaphore(self._turns_each))
        try:
            async with asyncio.timeout(_TURN_SECONDS) as waiting, own, self._all_turns:
                waiting.reschedule(None)
                yield
        except TimeoutError:
            if waiting.expired():
                raise overloaded() from None
            raise
