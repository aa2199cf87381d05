"""Where handlers run: sync ones on threads, async ones on an event loop. Never on the worker's own."""

import asyncio
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from inspect import isawaitable, iscoroutine
from typing import Any, ParamSpec, TypeVar

from requal.client.endpoints import Locator
from requal.client.link import Link
from requal.contract.attempts import Assignment
from requal.contract.reports import ReportItem
from requal.worker import results
from requal.worker.jobs import AsyncJob, Job
from requal.worker.tether import Interrupted, Latch, Tether

P = ParamSpec("P")
T = TypeVar("T")

_threads_of_handler: ContextVar[set[Future[Any]]] = ContextVar("requal_threads_of_handler")


@dataclass
class Errand:
    """One call of the handler."""

    server: Locator
    assignment: Assignment
    tether: Tether
    on_end: Callable[[ReportItem], None]
    """Called from any thread, once the work has really ended."""
    begun: Latch = field(default_factory=Latch)


class ThreadRunner:
    """Its threads are daemons, unlike an executor's, so that a hung handler cannot keep the process alive."""

    def __init__(self, handler: Callable[[Job], Any], link: Link) -> None:
        self._handler = handler
        self._link = link
        self._errands: queue.SimpleQueue[Errand | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._context = copy_context()

    def start(self, errand: Errand) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="requal-handler", daemon=True).start()
        self._errands.put(errand)

    def cancel(self, errand: Errand) -> None:
        """A thread learns of it from its tether."""

    def close(self) -> None:
        self._errands.put(None)

    def _serve(self) -> None:
        while errand := self._errands.get():
            report = self._context.copy().run(self._call, errand)
            self._idle.release()
            errand.on_end(report)
        self.close()  # for the next thread

    def _call(self, errand: Errand) -> ReportItem:
        attempt_id = errand.tether.attempt_id
        try:
            job = Job(self._link, errand.server, errand.assignment, errand.tether)
            errand.begun.set()
            job._fetch_upstream()
            job.check()
            return results.of_value(attempt_id, _not_awaitable(self._handler(job)))
        except BaseException as error:
            return results.of_error(attempt_id, error)


class LoopRunner:
    def __init__(
        self, handler: Callable[[AsyncJob], Awaitable[Any]], link: Link, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._handler = handler
        self._link = link
        self._loop = loop
        self._tasks: set[asyncio.Task[None]] = set()
        self._cancellable: dict[str, asyncio.Task[Any] | None] = {}
        loop.set_default_executor(_CountingExecutor(thread_name_prefix="asyncio"))

    def start(self, errand: Errand) -> None:
        self._loop.call_soon_threadsafe(self._spawn, errand)

    def cancel(self, errand: Errand) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._cancel, errand.tether)

    def close(self) -> None:
        """The loop is its caller's."""

    def _spawn(self, errand: Errand) -> None:
        task = self._loop.create_task(self._run(errand), name=errand.tether.attempt_id)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _cancel(self, tether: Tether) -> None:
        if task := self._cancellable.get(tether.attempt_id):
            tether.told = True
            task.cancel(tether.reason)

    async def _run(self, errand: Errand) -> None:
        threads: set[Future[Any]] = set()
        _threads_of_handler.set(threads)
        report = await self._call(errand)
        while threads:  # cancelling `to_thread` leaves its thread at work
            await asyncio.sleep(0.02)
        errand.on_end(report)

    async def _call(self, errand: Errand) -> ReportItem:
        tether = errand.tether
        self._cancellable[tether.attempt_id] = asyncio.current_task()
        try:
            job = AsyncJob(self._link, errand.server, errand.assignment, tether)
            errand.begun.set()
            await job._fetch_upstream()
            tether.check()
            return results.of_value(tether.attempt_id, await self._handler(job))
        except asyncio.CancelledError as error:
            return results.of_error(tether.attempt_id, Interrupted(tether.reason) if tether.reason else error)
        except GeneratorExit:
            raise
        except BaseException as error:
            return results.of_error(tether.attempt_id, error)
        finally:
            del self._cancellable[tether.attempt_id]


class _CountingExecutor(ThreadPoolExecutor):
    """A loop's default executor, which also notes the calls that each handler has running."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = super().submit(fn, *args, **kwargs)
        if (threads := _threads_of_handler.get(None)) is not None:
            threads.add(future)
            future.add_done_callback(threads.discard)
        return future


def _not_awaitable(value: Any) -> Any:
    if not isawaitable(value):
        return value
    if iscoroutine(value):
        value.close()
    raise TypeError("The handler returned an awaitable. Define it with `async def`.")


Runner = ThreadRunner | LoopRunner
