"""Where handlers run: sync ones on threads, async ones on an event loop. Never on the worker's own."""

import asyncio
import queue
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from inspect import isawaitable, iscoroutine
from typing import Any

from requal.client.api import Api
from requal.contract.reports import ReportItem
from requal.worker import results
from requal.worker.jobs import AsyncJob, Job
from requal.worker.state import Interrupted, JobState

_threads_of_handler: ContextVar[set[object]] = ContextVar("requal_threads_of_handler")


class ThreadRunner:
    """Its threads are daemons, unlike an executor's, so that a hung handler cannot keep the process alive."""

    def __init__(self, handler: Callable[[Job], Any], api: Api) -> None:
        self._handler = handler
        self._api = api
        self._waiting: queue.SimpleQueue[JobState | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._context = copy_context()

    def start(self, state: JobState) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="requal-handler", daemon=True).start()
        self._waiting.put(state)

    def cancel(self, state: JobState) -> None:
        """A thread learns of it at its next `check`."""

    def close(self) -> None:
        self._waiting.put(None)

    def _serve(self) -> None:
        while state := self._waiting.get():
            report = self._context.copy().run(self._call, state)
            self._idle.release()
            state.on_end(report)
        self.close()  # for the next thread

    def _call(self, state: JobState) -> ReportItem:
        try:
            job = Job(self._api, state)
            state.started.set()
            job._fetch_upstream()
            job.check()
            return results.of_value(state.attempt_id, _not_awaitable(self._handler(job)))
        except BaseException as error:
            return results.of_error(state.attempt_id, error)


class LoopRunner:
    def __init__(
        self, handler: Callable[[AsyncJob], Awaitable[Any]], api: Api, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._handler = handler
        self._api = api
        self._loop = loop
        self._tasks: set[asyncio.Task[None]] = set()
        self._cancellable: dict[str, asyncio.Task[Any] | None] = {}
        if not isinstance(loop.run_in_executor, _ThreadTracker):
            vars(loop)["run_in_executor"] = _ThreadTracker(loop.run_in_executor)

    def start(self, state: JobState) -> None:
        self._loop.call_soon_threadsafe(self._spawn, state)

    def cancel(self, state: JobState) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._cancel, state)

    def _spawn(self, state: JobState) -> None:
        task = self._loop.create_task(self._run(state), name=state.attempt_id)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _cancel(self, state: JobState) -> None:
        if task := self._cancellable.get(state.attempt_id):
            state.noticed = True
            task.cancel(state.reason)

    async def _run(self, state: JobState) -> None:
        threads: set[object] = set()
        _threads_of_handler.set(threads)
        report = await self._call(state)
        while threads:  # cancelling `to_thread` leaves its thread at work
            await asyncio.sleep(0.02)
        state.on_end(report)

    async def _call(self, state: JobState) -> ReportItem:
        self._cancellable[state.attempt_id] = asyncio.current_task()
        try:
            job = AsyncJob(self._api, state)
            state.started.set()
            await job._fetch_upstream()
            state.check()
            return results.of_value(state.attempt_id, await self._handler(job))
        except asyncio.CancelledError as error:
            return results.of_error(state.attempt_id, Interrupted(state.reason) if state.reason else error)
        except GeneratorExit:
            raise
        except BaseException as error:
            return results.of_error(state.attempt_id, error)
        finally:
            del self._cancellable[state.attempt_id]


class _ThreadTracker:
    """Wraps a loop's `run_in_executor`, to note the calls that each handler has in the default executor."""

    def __init__(self, run_in_executor: Callable[..., asyncio.Future[Any]]) -> None:
        self._run_in_executor = run_in_executor

    def __call__(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:
        if executor is not None or (threads := _threads_of_handler.get(None)) is None:
            return self._run_in_executor(executor, func, *args)
        turn = threading.Lock()  # taken by the call as it starts, or by a cancellation that comes first

        def call() -> Any:
            try:
                return func(*args) if turn.acquire(blocking=False) else None
            finally:
                threads.discard(turn)

        threads.add(turn)
        try:
            future = self._run_in_executor(None, call)
        except RuntimeError:  # the executor has been shut down
            threads.discard(turn)
            raise
        future.add_done_callback(lambda _: threads.discard(turn) if turn.acquire(blocking=False) else None)
        return future


def _not_awaitable(value: Any) -> Any:
    if not isawaitable(value):
        return value
    if iscoroutine(value):
        value.close()
    raise TypeError("The handler returned an awaitable. Define it with `async def`.")


Runner = ThreadRunner | LoopRunner
