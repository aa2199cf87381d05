"""The workloads, the same for every system. The producer and the worker share the driver's process."""

import asyncio
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

import uvloop

AT_A_TIME = 16
BATCH = 50
CHAIN = 50
_WARM_UP = 200
_IDLE_SECONDS = 0.02


class Starts:
    """When each handler started. Handlers may note it from any thread."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._loop = asyncio.get_running_loop()
        self._wanted, self._reached = 0, asyncio.Event()

    def note(self) -> None:
        self.times.append(time.perf_counter())
        if len(self.times) == self._wanted:
            self._loop.call_soon_threadsafe(self._reached.set)

    async def reach(self, count: int) -> None:
        self._reached.clear()
        self._wanted = count
        while len(self.times) < count:
            await self._reached.wait()
            self._reached.clear()


class System(Protocol):
    async def submit(self) -> None: ...
    async def submit_batch(self, count: int) -> None: ...
    async def submit_chain(self, length: int) -> None: ...
    async def completed(self) -> int:
        """How many tasks the database has as finished."""


Opener = Callable[[str, Starts, str], AbstractAsyncContextManager[System]]


class Run:
    def __init__(self, system: System, starts: Starts) -> None:
        self.system, self.starts, self.submitted = system, starts, 0

    async def single(self, count: int) -> float:
        """Tasks a second, with one submit call for each."""
        return await self._throughput(count, 1, AT_A_TIME, self.system.submit)

    review = single

    async def batch(self, count: int) -> float:
        """Tasks a second, submitted in batches."""
        return await self._throughput(count, BATCH, 2, lambda: self.system.submit_batch(BATCH))

    async def start(self, count: int) -> float:
        """Median milliseconds from a submit call to its handler's start, with the worker idle."""
        waits = []
        for _ in range(count):
            await asyncio.sleep(_IDLE_SECONDS)
            began = time.perf_counter()
            await self.system.submit()
            await self._expect(1)
            waits.append(self.starts.times[-1] - began)
        return statistics.median(waits) * 1000

    parked = start

    async def hop(self, count: int) -> float:
        """Median milliseconds from one handler's start to the next one's, over whole chains."""
        hops = []
        for _ in range(count // CHAIN):
            await self.system.submit_chain(CHAIN)
            await self._expect(CHAIN)
            hops.append((self.starts.times[-1] - self.starts.times[-CHAIN]) / (CHAIN - 1))
        return statistics.median(hops) * 1000

    async def settle(self) -> None:
        while await self.system.completed() < self.submitted:
            await asyncio.sleep(0.002)

    async def _throughput(self, count: int, size: int, callers: int, submit: Callable) -> float:
        calls = iter(range(count // size))

        async def caller() -> None:
            for _ in calls:
                await submit()

        began = time.perf_counter()
        await asyncio.gather(*(caller() for _ in range(callers)))
        await self._expect(count)
        await self.settle()
        return count / (time.perf_counter() - began)

    async def _expect(self, more: int) -> None:
        self.submitted += more
        await self.starts.reach(self.submitted)


def main(open_system: Opener) -> None:
    workload, count, dsn = sys.argv[1], int(sys.argv[2]), sys.argv[3]

    async def measure() -> float:
        starts = Starts()
        async with asyncio.timeout(120), open_system(dsn, starts, workload) as system:
            run = Run(system, starts)
            await getattr(run, workload)(min(_WARM_UP, max(CHAIN, count // 4)))
            await run.settle()
            figure = await getattr(run, workload)(count)
            await run.settle()
            counted = (len(starts.times), await system.completed())
        if counted != (run.submitted, run.submitted):
            raise SystemExit(f"{run.submitted} tasks were submitted, but (started, completed) is {counted}.")
        return figure

    print(uvloop.run(measure()))
