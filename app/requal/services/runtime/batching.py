"""Batches that grow with load and need no timer: what arrives while one is in flight becomes the next."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from requal.contract.errors import Unavailable

K = TypeVar("K", bound=Hashable)
C = TypeVar("C")
R = TypeVar("R")

_PATIENCE_SECONDS = 2
# Turns of the loop in which a batch's answers leave, and requests that have been read join the next.
_TURNS_BETWEEN_BATCHES = 3


@dataclass(slots=True)
class _Waiting(Generic[C, R]):
    call: C
    weight: int
    future: asyncio.Future[R]
    since: float = field(default_factory=time.monotonic)


class Batcher(Generic[K, C, R]):
    """Calls with the same key share a batch, up to a total weight."""

    def __init__(self, run: Callable[[K, list[C]], Awaitable[Sequence[R]]], max_weight: int) -> None:
        self._run = run
        self._max_weight = max_weight
        self._queues: dict[K, deque[_Waiting[C, R]]] = {}
        self._drains: set[asyncio.Task[None]] = set()

    def submit(self, key: K, call: C, weight: int = 1) -> asyncio.Future[R]:
        if key not in self._queues:
            self._queues[key] = deque()
            drain = asyncio.create_task(self._drain(key))
            self._drains.add(drain)
            drain.add_done_callback(self._drains.discard)
        waiting: _Waiting[C, R] = _Waiting(call, weight, asyncio.get_running_loop().create_future())
        self._queues[key].append(waiting)
        return waiting.future

    async def close(self) -> None:
        for drain in self._drains:
            drain.cancel()
        await asyncio.gather(*self._drains, return_exceptions=True)

    async def _drain(self, key: K) -> None:
        queue, batch = self._queues[key], []
        try:
            while batch := self._take(queue):
                await self._settle(key, batch)
                for _ in range(_TURNS_BETWEEN_BATCHES):
                    await asyncio.sleep(0)
        finally:
            del self._queues[key]
            for waiting in (*batch, *queue):
                waiting.future.cancel()

    def _take(self, queue: deque[_Waiting[C, R]]) -> list[_Waiting[C, R]]:
        batch: list[_Waiting[C, R]] = []
        room = self._max_weight
        while queue and (not batch or queue[0].weight <= room):
            if not (waiting := queue.popleft()).future.done():  # else its caller has gone
                batch.append(waiting)
                room -= waiting.weight
        return batch

    def _overdue(self, key: K) -> list[_Waiting[C, R]]:
        """With the database away, these would wait as long again, batch after batch, for the same answer."""
        now = time.monotonic()
        return [waiting for waiting in self._queues[key] if now - waiting.since > _PATIENCE_SECONDS]

    async def _settle(self, key: K, batch: list[_Waiting[C, R]]) -> None:
        try:
            results = await self._run(key, [waiting.call for waiting in batch])
        except Exception as error:
            overdue = self._overdue(key) if isinstance(error, Unavailable) else []
            for waiting in (*batch, *overdue):
                if not waiting.future.done():
                    waiting.future.set_exception(error)
        else:
            for waiting, result in zip(batch, results, strict=True):
                if not waiting.future.done():
                    waiting.future.set_result(result)
