"""One attempt in a worker: it starts the handler, interrupts it, and tells the server how it ended."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from requal.client.retries import Backoff
from requal.contract.attempts import Assignment, AttemptRecord, Yield
from requal.contract.base import Answer, Request
from requal.contract.errors import Conflict, InvalidRequest, LeaseLost, Refused, RequalError, TaskStopping
from requal.contract.reports import ReportItem
from requal.contract.stops import StopConfirmation
from requal.worker import results
from requal.worker.connection import is_internal_error, log, retry
from requal.worker.heartbeats import Heartbeats, Lease
from requal.worker.logs import LogBuffer, Logs
from requal.worker.reports import Reports
from requal.worker.runners import Runner
from requal.worker.state import Interrupted, JobState, Reason

# Of the ten seconds that a worker has after its drain, the part in which its handlers may end.
SHUTDOWN_STOP_SECONDS = 6
# The server's clocks start at the claim, and ours up to about this much later.
_CLAIM_DELAY_SECONDS = 1
_PAST_DEADLINE = "The work was ended at its deadline."


class Supervisor:
    """The part of a worker that looks after one attempt."""

    def __init__(
        self,
        assignment: Assignment,
        runner: Runner,
        heartbeats: Heartbeats,
        reports: Reports,
        logs: Logs,
        stop_seconds: float,
    ) -> None:
        self.id, self.task, self.heartbeats = assignment.attempt.id, assignment.task, heartbeats
        self._runner, self._reports, self._stop_seconds = runner, reports, stop_seconds
        self._connection, self._loop = heartbeats.connection, asyncio.get_running_loop()
        on_update, on_end = (partial(self._from_handler, call) for call in (heartbeats.wake, self.end))
        self._logs, buffer = logs, LogBuffer(self.id, partial(self._from_handler, logs.notice))
        self.state = JobState(assignment, self._connection.server, on_update, on_end, buffer)
        self.lease = heartbeats.leases[self.id] = Lease(self.state, self.interrupt)
        self.ended: asyncio.Future[ReportItem | None] = self._loop.create_future()
        # The server's deadline is the one that counts. This one ends the work while the server is away.
        self._deadline_at = self._loop.time() + self.task.deadline_seconds
        self._stop_overdue: asyncio.Task[None] | None = None

    def start(self) -> None:
        log.info("Started %s, attempt %d.", self.task.id, self.task.attempt)
        try:
            self._runner.start(self.state)
        except RuntimeError as error:  # no more threads, or the handlers' loop has closed
            self.end(results.of_error(self.id, error))

    def decline(self) -> None:
        """Yield it unstarted; or start it after all if its yields may be used up, which would fail it."""
        if self.task.attempt > self.task.max_yields:
            self.start()
        else:
            self.state.reason, self.state.noticed = "shutdown", True
            self.end(results.of_error(self.id, Interrupted("shutdown")))

    def interrupt(self, reason: Reason) -> None:
        """The first reason stands. The server's answer to the closing call says whether it still holds."""
        if self.ended.done() or (reason == "lost" and self.state.closed):
            return
        if reason == "lost" and self._is_past_deadline():
            reason = "deadline"
        seconds = self._stop_seconds
        if reason == "shutdown":
            seconds = self.state.stop_seconds = min(seconds, SHUTDOWN_STOP_SECONDS)
        elif self._stop_overdue is None:
            self._stop_overdue = self._loop.create_task(self._fail_stop_after(seconds))
        if self.state.reason is None:
            log.info("Interrupting %s (%s).", self.task.id, self.state.ending or reason)
            self.state.interrupt(reason, seconds)
            self._runner.cancel(self.state)

    def end(self, report: ReportItem | None) -> None:
        """With what the work came to, or None to abandon it."""
        if not self.ended.done():
            self.ended.set_result(report)

    async def supervise(self) -> None:
        deadline = self._loop.call_at(self._deadline_at, self.interrupt, "deadline")
        try:
            report = await self.ended
            if self._stop_overdue:
                self._stop_overdue.cancel()
            if self.state.closed or report is None or self.state.noticed:
                await self._store("usage")  # only a report has a place for it
            await self._logs.flush(self.state.log)
            if not self.state.closed:
                await self._close(report)
        except RequalError as error:
            log.error("Could not record how %s ended: %s", self.task.id, error)
        finally:
            deadline.cancel()
            self.heartbeats.leases.pop(self.id, None)

    def _is_past_deadline(self) -> bool:
        if self.state.ending:
            return self.state.ending == "deadline"
        return self._loop.time() >= self._deadline_at - _CLAIM_DELAY_SECONDS  # an older server does not say

    async def _close(self, report: ReportItem | None) -> None:
        reason = self.state.reason if self.state.noticed else None
        try:
            if report is None or reason == "shutdown":
                await self._yield(abandoned=report is None)
            elif reason is None:
                await self._report(report)
            elif reason == "deadline":  # refused as late, but kept as evidence
                await self._report(results.failure(self.id, _PAST_DEADLINE, "timeout", report.summary))
            else:
                await self._confirm_stop()
        except (TaskStopping, LeaseLost) as refused:
            why = refused.problem.ending or refused.code
            log.info("The result of %s came too late (%s).", self.task.id, why)
            # The task's next attempt, or a stop, may be waiting to hear that the work has ended.
            await self._confirm_stop(None if report else "The worker shut down, and the work had not ended.")

    async def _report(self, report: ReportItem) -> None:
        await self._store("checkpoint")
        if report.outcome == "succeeded" and self.state.left_undone:
            report = results.of_error(self.id, self.state.left_undone)
        try:
            await self._file(report)
        except Refused as refused:
            if not (isinstance(refused, InvalidRequest) or is_internal_error(refused)):
                raise
            report = results.unstorable(self.id, refused.problem.detail)
            await self._file(report)
        if report.outcome != "failed" and not report.exit_code:
            log.info("%s succeeded.", self.task.id)
        elif await self._was_handed_back():
            log.info("Handed %s back: it waits for an approval, an outcome or more budget.", self.task.id)
        else:
            log.warning("%s failed: %s", self.task.id, getattr(report.error, "message", "no error was given"))

    async def _was_handed_back(self) -> bool:
        """The server takes a failure for a yield if the work only gave up waiting."""
        with suppress(RequalError):
            return (await self._connection.get(f"/v1/attempts/{self.id}", AttemptRecord)).ending == "yielded"
        return False

    async def _file(self, report: ReportItem) -> None:
        stated = self.state.updates.get("usage")
        try:
            await self._reports.file(report.model_copy(update={"usage": stated}) if stated else report)
        except InvalidRequest as refused:
            if refused.code != "usage_fell":  # the work has stated more by another way
                raise
            await self._reports.file(report)

    async def _store(self, update: str) -> None:
        """What the closing call has no place for, and must not overtake, even after an outage."""
        if update not in self.state.updates:
            return
        backoff = Backoff(self._deadline_at - self._loop.time())
        while await self.heartbeats.beat([self.lease]) and self.id in self.heartbeats.leases:
            if update not in self.state.updates or (pause := backoff.next_pause()) is None:
                return
            await asyncio.sleep(pause)

    async def _yield(self, *, abandoned: bool) -> None:
        try:
            await self._post("yield", Yield(checkpoint=self.state.checkpoint, abandoned=abandoned))
            log.info("Handed %s back%s.", self.task.id, " as abandoned" if abandoned else "")
        except Conflict as refused:
            # A report would say that the work has ended, so abandoned work is left to lose its lease.
            if refused.code != "limit_reached" or abandoned:
                raise
            await self._report(results.failure(self.id, f"The worker shut down. {refused.problem.detail}"))

    async def _confirm_stop(self, failure: str | None = None) -> None:
        with suppress(Conflict):  # nothing waits for a confirmation
            await self._post("stopped", StopConfirmation(failed=failure is not None, error=failure))
            log.info("Could not stop %s." if failure else "Stopped %s.", self.task.id)

    async def _fail_stop_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        log.warning("The work on %s goes on, %g s after it was told to end.", self.task.id, seconds)
        with suppress(RequalError):  # the stop then falls overdue at the server
            await self._confirm_stop(f"The work was still running {seconds:g} s after it was told to stop.")

    async def _post(self, verb: str, body: Request) -> None:
        await retry(lambda: self._connection.post(f"/v1/attempts/{self.id}/{verb}", body, Answer))

    def _from_handler(self, callback: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # an abandoned handler has outlived the worker's loop
            self._loop.call_soon_threadsafe(callback, *arguments)
