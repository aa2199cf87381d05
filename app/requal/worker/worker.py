"""`Worker`: a handler, its settings, and the threads on which the two sides run."""

import asyncio
import concurrent.futures
import inspect
import socket
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from requal.client.bodies import given, listed
from requal.client.client import AsyncClient, Client
from requal.contract import limits
from requal.contract.attempts import Assignment, Claim
from requal.contract.base import DEFAULT
from requal.contract.errors import RequalError
from requal.worker.children import open_standard_files
from requal.worker.connection import Connection
from requal.worker.jobs import AsyncJob, Job
from requal.worker.loop import Settings, WorkLoop
from requal.worker.runners import LoopRunner, Runner, ThreadRunner
from requal.worker.signals import Signals

MAX_CONCURRENCY = 100_000
# A handler's own calls, an effect's for one, wait this long for a server that is restarting.
_HANDLER_RETRY_SECONDS = 300


class Abandoned(RequalError):
    """The worker left while handlers were still running. They may be running yet."""

    def __init__(self, tasks: list[str]) -> None:
        super().__init__(tasks)
        self.tasks = tasks

    def __str__(self) -> str:
        return f"The work on {', '.join(self.tasks)} did not end when told to, and was abandoned."


class Worker:
    def __init__(
        self,
        handler: Callable[[Job], Any] | Callable[[AsyncJob], Awaitable[Any]],
        queues: str | Iterable[str] = DEFAULT,
        *,
        concurrency: int = 1,
        max_tasks: int | None = None,
        drain_seconds: float = 20,
        stop_seconds: float = 15,
        node: str | None = None,
        url: str | None = None,
        token: str | None = None,
        workspace: str | None = None,
    ) -> None:
        """Calls `handler(job)` for each task. What it returns is the output, and what it raises the error.

        It leaves after `max_tasks` tasks, if that is set. On a shutdown, work has `drain_seconds` to finish.
        Work that is told to stop has `stop_seconds` to end. Lost and stalled attempts are grouped by `node`,
        by default the host's name. The connection is found as a client's is, but never by `admin-token`.

        Sync handlers run on threads, and async ones share an event loop. To give a summary or an outcome as
        well as an output, return a `Result`.
        """
        is_generator = inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler)
        if is_generator or not callable(handler):
            raise TypeError("The handler must be a function that takes a job and returns its output.")
        _check_range("concurrency", concurrency, 1, MAX_CONCURRENCY)
        _check_range("max_tasks", 1 if max_tasks is None else max_tasks, 1, 2**63)
        _check_range("drain_seconds", drain_seconds, 0, limits.DEADLINE_SECONDS)
        _check_range("stop_seconds", stop_seconds, 0, limits.DEADLINE_SECONDS)
        claim = given(Claim, queues=listed(queues), node=node or socket.gethostname() or None)
        self._handler: Callable[[Any], Any] = handler
        self._settings = Settings(claim, concurrency, max_tasks, drain_seconds, stop_seconds)
        self._client_options: dict[str, Any] = {
            "url": url,
            "token": token,
            "workspace": workspace,
            "agent": True,
            "retry_seconds": _HANDLER_RETRY_SECONDS,
        }
        self._signals = Signals(lambda drain: self.stop(drain=drain), drain_seconds)
        self._stops: list[bool] = []
        self._relay_stop: Callable[[bool], object] | None = None
        self._has_run = False

    def run(self, assignment: Assignment | None = None, *, signals: bool = True) -> None:
        """Work until stopped; or, given an assignment that was claimed or pushed, on that alone.

        Async handlers share an event loop on another thread. With `signals`, SIGTERM and Ctrl-C stop the
        worker, and after SIGTERM the process ends within ten seconds of the drain. A handler that will not
        end is yielded as abandoned, and `Abandoned` is raised.
        """
        self._begin(assignment)
        with ExitStack() as stack:
            runner = None
            if _is_async(self._handler):
                client = AsyncClient(**self._client_options)
                runner = LoopRunner(self._handler, client._api, stack.enter_context(_loop_for(client)))
            finished = self._start(stack, runner, assignment, signals)
            while not concurrent.futures.wait([finished], timeout=1).done:
                pass  # a signal that went to another thread is handled only when this one wakes
            finished.result()

    async def serve(self, assignment: Assignment | None = None, *, signals: bool = True) -> None:
        """Like `run`, with async handlers on the caller's event loop. Cancelled, it stops with no drain.

        It wraps that loop's `run_in_executor`, to know when a handler's threads have ended.
        """
        self._begin(assignment)
        async with AsyncExitStack() as stack:
            runner = None
            if _is_async(self._handler):
                client = await stack.enter_async_context(AsyncClient(**self._client_options))
                runner = LoopRunner(self._handler, client._api, asyncio.get_running_loop())
            finished = asyncio.wrap_future(self._start(stack, runner, assignment, signals))
            try:
                await asyncio.shield(finished)
            except asyncio.CancelledError:
                self.stop(drain=False)
                with suppress(RequalError):
                    await finished
                raise

    def stop(self, *, drain: bool = True) -> None:
        """Claim no more, let the work drain, and hand back what remains. Any thread may call it."""
        self._stops.append(drain)
        if relay := self._relay_stop:
            with suppress(RuntimeError):  # it has left already
                relay(drain)

    def _begin(self, only: Assignment | None) -> None:
        if self._has_run:
            raise RuntimeError("A worker runs once. Make another.")
        self._has_run = True
        open_standard_files()
        if only:
            self._client_options |= {"token": only.token, "workspace": only.workspace}

    def _start(
        self, stack: ExitStack | AsyncExitStack, runner: Runner | None, only: Assignment | None, signals: bool
    ) -> concurrent.futures.Future[None]:
        """Starts the main loop, on a thread. With no runner given, the handlers run on threads too."""
        if runner is None:
            runner = ThreadRunner(self._handler, stack.enter_context(Client(**self._client_options))._api)
            stack.callback(runner.close)
        stack.callback(self.stop, drain=False)  # should its caller be interrupted
        if signals:
            stack.enter_context(self._signals.handled())
        finished: concurrent.futures.Future[None] = concurrent.futures.Future()
        finished.set_running_or_notify_cancel()

        def work() -> None:
            try:
                with asyncio.Runner(loop_factory=_new_loop) as own_loop:
                    own_loop.run(self._work(runner, only))
                finished.set_result(None)
            except BaseException as error:
                finished.set_exception(error)

        threading.Thread(target=work, name="requal-worker", daemon=True).start()
        return finished

    async def _work(self, runner: Runner, only: Assignment | None) -> None:
        async with AsyncClient(**self._client_options) as client, Connection(client._api) as connection:
            main = WorkLoop(connection, runner, self._settings)
            self._relay_stop = partial(asyncio.get_running_loop().call_soon_threadsafe, main.stop)
            for drain in self._stops:
                main.stop(drain)
            await main.run(only, self._signals.drained)
        if main.abandoned:
            raise Abandoned(main.abandoned)


def _new_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:  # Windows has none
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


@contextmanager
def _loop_for(client: AsyncClient) -> Iterator[asyncio.AbstractEventLoop]:
    """A loop that nobody waits long for, since a handler may have blocked it for good."""
    loop = asyncio.new_event_loop()
    finished = loop.create_future()

    async def serve() -> None:
        async with client:
            await finished

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    thread = threading.Thread(target=run, name="requal-handlers", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(finished.set_result, None)
        thread.join(0.5)


def _is_async(handler: Any) -> bool:
    return inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(type(handler).__call__)


def _check_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most}, and is {value}.")
