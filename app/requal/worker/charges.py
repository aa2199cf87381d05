"""One attempt in a worker's charge: from its assignment to the last word that the server hears of it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from requal.client.retries import Backoff
from requal.contract.attempts import Assignment, Yield
from requal.contract.base import Answer, Request
from requal.contract.errors import Conflict, InvalidRequest, LeaseLost, Refused, RequalError, TaskStopping
from requal.contract.reports import ReportItem
from requal.contract.stops import StopConfirmation
from requal.worker import results
from requal.worker.line import Line, insist, is_fault, log
from requal.worker.pulse import Member, Pulse
from requal.worker.reports import Reports
from requal.worker.runners import Errand, Runner
from requal.worker.tether import Interrupted, Reason, Tether

# Of the ten seconds that a worker has after its drain, the part in which its handlers may end.
WIND_DOWN_SECONDS = 6
# The server's clocks start at the claim, and ours up to about this much later.
_CLAIM_DELAY_SECONDS = 1
_PAST_DEADLINE = "The work was ended at its deadline."


@dataclass(frozen=True)
class Means:
    """What all charges of a worker share."""

    line: Line
    reports: Reports
    runner: Runner
    stop_seconds: float


class Charge:
    def __init__(self, assignment: Assignment, means: Means, pulse: Pulse) -> None:
        self.id = assignment.attempt.id
        self._task = assignment.task
        self._means = means
        self.pulse = pulse
        self._loop = asyncio.get_running_loop()
        self._tether = Tether(self.id, lambda: self._from_handler(pulse.hear_news))
        self.errand = Errand(
            means.line.server, assignment, self._tether, lambda report: self._from_handler(self._end, report)
        )
        self.ended: asyncio.Future[ReportItem | None] = self._loop.create_future()
        """What the work came to; None if it was abandoned."""
        # The server's deadline is the one that counts. This one ends the work where that cannot be heard.
        self._deadline_at = self._loop.time() + self._task.deadline_seconds
        self._stop_overdue: asyncio.Task[None] | None = None
        self.member = pulse.members[self.id] = Member(self._tether, self.interrupt)

    def start(self) -> None:
        log.info("Started %s, attempt %d.", self._task.id, self._task.attempt)
        try:
            self._means.runner.start(self.errand)
        except RuntimeError as error:  # no more threads, or the handlers' loop has closed
            self._end(results.of_error(self.id, error))

    def interrupt(self, reason: Reason) -> None:
        """The first reason stands. The server's answer to our last word says whether it still holds."""
        if self.ended.done() or (reason == "lost" and self._tether.closed):
            return
        if reason == "lost" and self._is_past_deadline():
            reason = "deadline"
        seconds = self._means.stop_seconds
        if reason == "shutdown":
            seconds = self._tether.wind_down_seconds = min(seconds, WIND_DOWN_SECONDS)
        elif self._stop_overdue is None:
            self._stop_overdue = self._loop.create_task(self._admit_failure_after(seconds))
        if self._tether.reason is None:
            log.info("Interrupting %s (%s).", self._task.id, self._tether.ending or reason)
            self._tether.pull(reason, seconds)
            self._means.runner.cancel(self.errand)

    def _is_past_deadline(self) -> bool:
        if self._tether.ending:
            return self._tether.ending == "deadline"
        return self._loop.time() >= self._deadline_at - _CLAIM_DELAY_SECONDS  # an older server does not say

    def decline(self) -> None:
        """Hand it back unstarted; or start it after all if its yields may be used up, which would fail it."""
        if self._task.attempt > self._task.max_yields:
            self.start()
            return
        self._tether.pull("shutdown", 0)
        self._tether.told = True
        self._end(results.of_error(self.id, Interrupted("shutdown")))

    def abandon(self) -> None:
        self._end(None)

    async def see_through(self) -> None:
        deadline = self._loop.call_at(self._deadline_at, self.interrupt, "deadline")
        try:
            report = await self.ended
            if self._stop_overdue:
                self._stop_overdue.cancel()
            if not self._tether.closed:
                await self._close(report)
        except RequalError as error:
            log.error("Could not record how %s ended: %s", self._task.id, error)
        finally:
            deadline.cancel()
            self.pulse.members.pop(self.id, None)

    async def _close(self, report: ReportItem | None) -> None:
        reason = self._tether.reason if self._tether.told else None
        try:
            if report is None:
                await self._hand_back(abandoned=True)
            elif reason is None:
                await self._report(report)
            elif reason == "deadline":  # refused as late, but kept as evidence
                await self._report(results.failure(self.id, _PAST_DEADLINE, "timeout", report.summary))
            elif reason == "shutdown":
                await self._hand_back(abandoned=False)
            else:
                await self._confirm_stop()
        except (TaskStopping, LeaseLost) as refused:
            log.info(
                "The last word on %s came too late (%s).",
                self._task.id,
                refused.problem.ending or refused.code,
            )
            # The task's next attempt, or a stop, may be waiting to hear that the work has ended.
            await self._confirm_stop(None if report else "The worker shut down, and the work had not ended.")

    async def _report(self, report: ReportItem) -> None:
        if self._tether.checkpoint is not None:
            await self._store_checkpoint()
        try:
            await self._means.reports.file(report)
        except Refused as refused:
            if not (isinstance(refused, InvalidRequest) or is_fault(refused)):
                raise
            report = results.unstorable(self.id, refused.problem.detail)
            await self._means.reports.file(report)
        if report.outcome == "failed" or report.exit_code:
            log.warning(
                "%s failed: %s", self._task.id, getattr(report.error, "message", "no error was given")
            )
        else:
            log.info("%s succeeded.", self._task.id)

    async def _store_checkpoint(self) -> None:
        """One that an outage has held up. A report has no place for it, and must not overtake it."""
        backoff = Backoff(self._deadline_at - self._loop.time())
        while await self.pulse.beat([self.member]) and self.id in self.pulse.members:
            if self._tether.checkpoint is None or (pause := backoff.next_pause()) is None:
                return
            await asyncio.sleep(pause)

    async def _hand_back(self, *, abandoned: bool) -> None:
        try:
            await self._post("yield", Yield(checkpoint=self._tether.checkpoint, abandoned=abandoned))
        except Conflict as refused:
            # A report would say that the work has ended, so abandoned work is left to lose its lease.
            if refused.code != "limit_reached" or abandoned:
                raise
            await self._report(results.failure(self.id, f"The worker shut down. {refused.problem.detail}"))
        else:
            log.info("Handed %s back%s.", self._task.id, " as abandoned" if abandoned else "")

    async def _confirm_stop(self, failure: str | None = None) -> None:
        with suppress(Conflict):  # nothing waits for this word
            await self._post("stopped", StopConfirmation(failed=failure is not None, error=failure))
            log.info("Could not stop %s." if failure else "Stopped %s.", self._task.id)

    async def _admit_failure_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        log.warning("The work on %s goes on, %g s after it was told to end.", self._task.id, seconds)
        with suppress(RequalError):  # the stop then falls overdue at the server
            await self._confirm_stop(f"The work was still running {seconds:g} s after it was told to stop.")

    async def _post(self, verb: str, body: Request) -> None:
        await insist(lambda: self._means.line.post(f"/v1/attempts/{self.id}/{verb}", body, Answer))

    def _end(self, report: ReportItem | None) -> None:
        if not self.ended.done():
            self.ended.set_result(report)

    def _from_handler(self, callback: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # an abandoned handler has outlived the worker's loop
            self._loop.call_soon_threadsafe(callback, *arguments)
