"""A worker's main loop, on an event loop of its own: claim, drain, interrupt, and exit."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any

from requal.contract.attempts import Assignment, Claim
from requal.contract.errors import RequalError
from requal.worker.claims import Claims
from requal.worker.connection import Connection, log
from requal.worker.heartbeats import Heartbeats
from requal.worker.logs import Logs
from requal.worker.reports import Reports
from requal.worker.runners import Runner
from requal.worker.supervisor import SHUTDOWN_STOP_SECONDS, Supervisor

# From the end of the drain to the last try at a report or a yield.
_SHUTDOWN_SECONDS = 8.5
_WITHDRAWAL_SECONDS = 5
# How long a worker that has done its tasks stays to send the rest of their logs.
_LOGS_SECONDS = 10
_HANDLER_START_SECONDS = 0.002


@dataclass(frozen=True)
class Settings:
    claim: Claim
    concurrency: int
    max_tasks: int | None
    drain_seconds: float
    stop_seconds: float


class WorkLoop:
    def __init__(self, connection: Connection, runner: Runner, settings: Settings) -> None:
        self.abandoned: list[str] = []
        self._connection, self._runner, self._settings = connection, runner, settings
        self._claims, self._reports = Claims(connection, settings.claim), Reports(connection)
        self._logs = Logs(connection)
        self._heartbeats: dict[int, Heartbeats] = {}
        self._working: set[Supervisor] = set()
        self._open: set[asyncio.Task[None]] = set()
        """One for each attempt that the server has yet to hear the end of."""
        self._background: set[asyncio.Task[None]] = set()
        self._slot_freed = asyncio.Event()
        loop = asyncio.get_running_loop()
        self._stopping, self._skip_drain = loop.create_future(), loop.create_future()
        self._error: BaseException | None = None

    def stop(self, drain: bool = True) -> None:
        for future in (self._stopping,) if drain else (self._stopping, self._skip_drain):
            if not future.done():
                future.set_result(None)

    async def run(self, only: Assignment | None, on_drained: Callable[[], None]) -> None:
        """Until it is stopped, or has done its tasks. With an assignment it claims no other."""
        self._spawn(self._reports.send_for_ever(), self._background)
        self._spawn(self._logs.send_for_ever(), self._background)
        try:
            if only:
                self._supervise(only).start()
            else:
                await _race(self._spawn(self._claim(), self._background), self._stopping)
                self._spawn(self._withdraw_claim(), self._open)
            await self._until_closed(None, self._stopping)
            if self._working:
                seconds = self._settings.drain_seconds
                log.info("Draining: %d still at work, for up to %g s.", len(self._working), seconds)
            await self._until_closed(self._settings.drain_seconds, self._skip_drain)
            on_drained()
            await self._shut_down()
            await _race(asyncio.create_task(self._logs.drain()), self._stopping, seconds=_LOGS_SECONDS)
        finally:
            await _cancel(self._open | self._background)
        if self._error:
            raise self._error

    async def _claim(self) -> None:
        tasks_left = self._settings.max_tasks or math.inf
        while tasks_left:
            while (slots := self._free_slots()) <= 0:
                self._slot_freed.clear()
                await self._slot_freed.wait()
            claimed = [self._supervise(one) for one in await self._claims.take(int(min(slots, tasks_left)))]
            tasks_left -= len(claimed)
            if self._claims.was_repeated:
                self._spawn(self._start_if_still_held(claimed), self._background)
            elif claimed:
                await self._start(claimed)

    async def _start(self, claimed: list[Supervisor]) -> None:
        for supervisor in claimed:
            supervisor.start()
        # Else the next claim would hold the interpreter while the handlers wait for it.
        claimed[-1].state.started.wait(_HANDLER_START_SECONDS)
        # Those that end at once then report before it, and it asks for their slots too.
        for _ in range(3):
            await asyncio.sleep(0)

    async def _start_if_still_held(self, claimed: list[Supervisor]) -> None:
        for heartbeats in {one.heartbeats for one in claimed}:
            await heartbeats.beat([one.lease for one in claimed if one.heartbeats is heartbeats])
        for supervisor in claimed:
            supervisor.start()

    async def _withdraw_claim(self) -> None:
        try:
            for assignment in await asyncio.wait_for(self._claims.withdraw(), _WITHDRAWAL_SECONDS):
                self._supervise(assignment).decline()
        except (RequalError, TimeoutError):
            log.warning("Could not withdraw the last claim. If it took a task, that lease will lapse.")

    def _free_slots(self) -> int:
        """A slot is free once its work has ended, so that a claim and a report can be in flight together."""
        slots = self._settings.concurrency
        return min(slots - len(self._working), 3 * slots - len(self._open))

    def _supervise(self, assignment: Assignment) -> Supervisor:
        if (seconds := assignment.task.lease_seconds) not in self._heartbeats:
            self._heartbeats[seconds] = Heartbeats(self._connection, seconds)
            self._spawn(self._keep_leases(seconds), self._background)
        heartbeats, stop_seconds = self._heartbeats[seconds], self._settings.stop_seconds
        supervisor = Supervisor(assignment, self._runner, heartbeats, self._reports, self._logs, stop_seconds)
        self._working.add(supervisor)
        self._spawn(supervisor.supervise(), self._open)
        supervisor.ended.add_done_callback(lambda _: self._free_slot(supervisor))
        return supervisor

    def _free_slot(self, supervisor: Supervisor) -> None:
        self._working.discard(supervisor)
        self._slot_freed.set()

    async def _keep_leases(self, lease_seconds: int) -> None:
        await self._heartbeats[lease_seconds].beat_while_needed()
        del self._heartbeats[lease_seconds]

    async def _shut_down(self) -> None:
        stop_seconds = min(self._settings.stop_seconds, SHUTDOWN_STOP_SECONDS)
        for supervisor in list(self._working):
            supervisor.interrupt("shutdown")
        await self._until_closed(stop_seconds)
        for supervisor in [one for one in self._working if not one.ended.done()]:
            self.abandoned.append(supervisor.task.id)
            supervisor.end(None)
        await self._until_closed(_SHUTDOWN_SECONDS - stop_seconds)
        if count := len(self._open):
            log.error("Leaving with %d calls unanswered. The leases of their attempts will lapse.", count)

    async def _until_closed(self, seconds: float | None, *or_until: asyncio.Future[None]) -> None:
        async def closed() -> None:
            while self._open:
                await asyncio.wait(self._open)

        await _race(asyncio.create_task(closed()), *or_until, seconds=seconds)

    def _spawn(self, work: Coroutine[Any, Any, None], among: set[asyncio.Task[None]]) -> asyncio.Task[None]:
        """Should it fail, the worker shuts down in good order, and then raises the error."""

        def done(task: asyncio.Task[None]) -> None:
            among.discard(task)
            self._slot_freed.set()
            if not task.cancelled() and (error := task.exception()):
                self._error = self._error or error
                self.stop()

        task = asyncio.create_task(work)
        among.add(task)
        task.add_done_callback(done)
        return task


async def _race(
    task: asyncio.Task[None], *others: asyncio.Future[None], seconds: float | None = None
) -> None:
    """Wait for the task, and cancel it if another comes first or the time is up."""
    await asyncio.wait([task, *others], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    await _cancel([task])


async def _cancel(tasks: Iterable[asyncio.Task[None]]) -> None:
    # The HTTP library can swallow a cancellation that comes just as it connects.
    pending = set(tasks)
    while pending := {task for task in pending if task.cancel()}:
        await asyncio.wait(pending, timeout=0.1)
