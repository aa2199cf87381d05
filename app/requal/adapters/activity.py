"""What an agent does in an attempt, told to Requal as it goes: its log, its usage and its steps."""

import threading
from collections.abc import Iterable
from typing import Any

from requal.adapters.tool_calls import attempt_in
from requal.client.handles import Attempt, AttemptHandle
from requal.contract import limits
from requal.contract.documents import canonical, clean, cut_text
from requal.contract.errors import LeaseLost, RequalError, refusal
from requal.contract.usage import Usage, UsageReport
from requal.worker.commands import sends_logs
from requal.worker.jobs import AsyncJob, Job

_ENTRY_CHARS = 2_000
_TIMEOUT_SECONDS = 5


def entry(kind: str, content: Any) -> str:
    """For the log."""
    return cut_text(
        f"{kind}: {content if isinstance(content, str) else canonical(clean(content))}", _ENTRY_CHARS
    )


class Activity:
    """One run of an agent. An attempt may have several, whose usage adds up."""

    def __init__(self, attempt: AttemptHandle[Any]) -> None:
        self.attempt = attempt
        self.counted = Usage()
        """How much of the runtime's totals is not for this run to add any more, such as an earlier run's."""
        self._stated = Usage()
        self._steps = 0
        self._ending: RequalError | None = None
        self._lock = threading.Lock()

    def record(self, entries: Iterable[str], totals: Usage | None = None, *, is_step: bool = True) -> None:
        """It never raises, since a log must not cost the work. With a worker's job it never waits."""
        with self._lock:
            lines = [line for text in entries for line in text.splitlines()]
            is_step = is_step and bool(lines)
            self._steps += is_step
            lines = lines if sends_logs() else []
            progress = {"step": self._steps, "last": lines[-1][:100] if lines else ""} if is_step else None
            if totals is not None and totals == self.counted:
                totals = None
            if isinstance(self.attempt, Job | AsyncJob):
                self._leave_for_worker(self.attempt, lines, progress, totals)
            elif lines or progress or totals:
                self._send(lines, progress, totals)

    def check(self) -> None:
        """Raise if the work must end. An async job is cancelled instead."""
        if isinstance(self.attempt, Job):
            self.attempt.check()
        if self._ending:
            raise self._ending

    def _leave_for_worker(
        self, job: Job | AsyncJob, lines: list[str], progress: Any, totals: Usage | None
    ) -> None:
        for line in lines:
            job.log(line)
        if progress:
            job._note(progress=progress)
        if totals:
            job._note_usage(self._add(job._state.usage, totals))

    def _send(self, lines: list[str], progress: Any, totals: Usage | None) -> None:
        try:
            with attempt_in(self.attempt.environment(), "") as found:  # a blocking one, whichever ours is
                attempt: Attempt = found.with_options(timeout=_TIMEOUT_SECONDS, retry_seconds=0)
                usage = self._add(attempt.read().usage, totals) if totals else None
                if attempt.heartbeat(progress, usage=usage).directive == "stop":
                    self._ending = refusal("task_stopping", "The task is being stopped.")
                for start in range(0, len(lines), limits.LOG_LINES):
                    attempt.write_log(lines[start : start + limits.LOG_LINES])
        except LeaseLost as lost:
            self._ending = lost
        except RequalError:
            pass  # the next totals make up for these

    def _add(self, known: Usage | None, totals: Usage) -> UsageReport:
        """The attempt's totals, with what the runtime has used since it was last asked."""
        sums = {
            name: max(stated, getattr(known, name, 0))
            + max(0, getattr(totals, name) - getattr(self.counted, name))
            for name, stated in self._stated
        }
        self.counted, self._stated = totals, Usage(**sums)
        return UsageReport(**sums)
