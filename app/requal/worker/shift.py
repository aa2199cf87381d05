"""A worker's time at work, on an event loop of its own: claim, drain, interrupt, and leave."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any

from requal.contract.attempts import Assignment, Claim
from requal.contract.errors import RequalError
from requal.worker.charges import WIND_DOWN_SECONDS, Charge, Means
from requal.worker.claims import Claims
from requal.worker.line import Line, log
from requal.worker.pulse import Pulse
from requal.worker.reports import Reports
from requal.worker.runners import Runner

# From the end of the drain to the last try at a report or a yield.
_LEAVING_SECONDS = 8.5
_WITHDRAWAL_SECONDS = 5
_HANDOVER_SECONDS = 0.002


@dataclass(frozen=True)
class Terms:
    claim: Claim
    concurrency: int
    max_tasks: int | None
    drain_seconds: float
    stop_seconds: float


class Shift:
    def __init__(self, line: Line, runner: Runner, terms: Terms, on_drained: Callable[[], None]) -> None:
        self.abandoned: list[str] = []
        self._terms = terms
        self._on_drained = on_drained
        self._means = Means(line, Reports(line), runner, terms.stop_seconds)
        self._claims = Claims(line, terms.claim)
        self._tasks_left = terms.max_tasks or math.inf
        self._pulses: dict[int, Pulse] = {}
        self._working: set[Charge] = set()
        self._open: set[asyncio.Task[None]] = set()
        """One for each attempt that the server has yet to hear the end of."""
        self._chores: set[asyncio.Task[None]] = set()
        self._has_room = asyncio.Event()
        loop = asyncio.get_running_loop()
        self._stopping, self._hurried = loop.create_future(), loop.create_future()
        self._error: BaseException | None = None

    def stop(self, *, drain: bool = True) -> None:
        for future in (self._stopping,) if drain else (self._stopping, self._hurried):
            if not future.done():
                future.set_result(None)

    async def work(self, only: Assignment | None) -> None:
        """Until it is stopped, or has done its tasks. With an assignment it claims no other."""
        self._spawn(self._means.reports.send_for_ever(), self._chores)
        try:
            if only:
                self._take(only).start()
            else:
                await self._claim_until_stopped()
            await self._until_closed(math.inf, self._stopping)
            await self._leave()
        finally:
            await _cancel(self._open | self._chores)
        if self._error:
            raise self._error

    async def _claim_until_stopped(self) -> None:
        claiming = self._spawn(self._claim(), self._chores)
        await asyncio.wait([claiming, self._stopping], return_when=asyncio.FIRST_COMPLETED)
        await _cancel([claiming])
        self._spawn(self._withdraw_claim(), self._open)

    async def _claim(self) -> None:
        while self._tasks_left:
            while (room := self._room()) <= 0:
                self._has_room.clear()
                await self._has_room.wait()
            assignments = await self._claims.take(int(min(room, self._tasks_left)))
            self._tasks_left -= len(assignments)
            charges = [self._take(assignment) for assignment in assignments]
            if self._claims.was_repeated:
                self._spawn(self._start_if_still_held(charges), self._chores)
            elif charges:
                await self._start(charges)

    async def _start(self, charges: list[Charge]) -> None:
        for charge in charges:
            charge.start()
        # Stand aside, or the next claim would hold the interpreter while the handlers wait for it.
        charges[-1].errand.begun.wait(_HANDOVER_SECONDS)
        # Those that end at once then report before it, and it asks for their slots too.
        for _ in range(3):
            await asyncio.sleep(0)

    async def _start_if_still_held(self, charges: list[Charge]) -> None:
        for pulse in {charge.pulse for charge in charges}:
            await pulse.beat([charge.member for charge in charges if charge.pulse is pulse])
        for charge in charges:
            charge.start()

    async def _withdraw_claim(self) -> None:
        try:
            assignments = await asyncio.wait_for(self._claims.withdraw(), _WITHDRAWAL_SECONDS)
        except (RequalError, TimeoutError):
            log.warning("Could not withdraw the last claim. If it took a task, that lease will lapse.")
            return
        for assignment in assignments:
            self._take(assignment).decline()

    def _room(self) -> int:
        """A slot is free once its work has ended, so that a claim and a report can be in flight together."""
        slots = self._terms.concurrency
        return min(slots - len(self._working), 3 * slots - len(self._open))

    def _take(self, assignment: Assignment) -> Charge:
        charge = Charge(assignment, self._means, self._pulse_for(assignment))
        self._working.add(charge)
        self._spawn(charge.see_through(), self._open)
        charge.ended.add_done_callback(lambda _: self._vacate(charge))
        return charge

    def _vacate(self, charge: Charge) -> None:
        self._working.discard(charge)
        self._has_room.set()

    def _pulse_for(self, assignment: Assignment) -> Pulse:
        seconds = assignment.task.lease_seconds
        if seconds not in self._pulses:
            self._pulses[seconds] = Pulse(self._means.line, seconds)
            self._spawn(self._keep(seconds), self._chores)
        return self._pulses[seconds]

    async def _keep(self, lease_seconds: int) -> None:
        await self._pulses[lease_seconds].beat_while_needed()
        del self._pulses[lease_seconds]

    async def _leave(self) -> None:
        if self._working:
            log.info(
                "Draining: %d still at work, for up to %g s.", len(self._working), self._terms.drain_seconds
            )
        await self._until_closed(self._terms.drain_seconds, self._hurried)
        self._on_drained()
        wind_down_seconds = min(self._terms.stop_seconds, WIND_DOWN_SECONDS)
        for charge in list(self._working):
            charge.interrupt("shutdown")
        await self._until_closed(wind_down_seconds)
        for charge in [charge for charge in self._working if not charge.ended.done()]:
            self.abandoned.append(charge.errand.assignment.task.id)
            charge.abandon()
        await self._until_closed(_LEAVING_SECONDS - wind_down_seconds)
        if self._open:
            log.error(
                "Leaving with %d calls unanswered. The leases of their attempts will lapse.", len(self._open)
            )

    async def _until_closed(self, seconds: float, *or_until: asyncio.Future[None]) -> None:
        async def closed() -> None:
            while self._open:
                await asyncio.wait(self._open)

        waiting = asyncio.create_task(closed())
        timeout = None if seconds == math.inf else seconds
        await asyncio.wait([waiting, *or_until], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        await _cancel([waiting])

    def _spawn(self, work: Coroutine[Any, Any, None], among: set[asyncio.Task[None]]) -> asyncio.Task[None]:
        """Should it fail, the worker leaves in good order, and then raises the error."""

        def done(task: asyncio.Task[None]) -> None:
            among.discard(task)
            self._has_room.set()
            if not task.cancelled() and (error := task.exception()):
                self._error = self._error or error
                self.stop()

        task = asyncio.create_task(work)
        among.add(task)
        task.add_done_callback(done)
        return task


async def _cancel(tasks: Iterable[asyncio.Task[None]]) -> None:
    # The HTTP library can swallow a cancellation that comes just as it connects.
    pending = set(tasks)
    while pending := {task for task in pending if task.cancel()}:
        await asyncio.wait(pending, timeout=0.1)
