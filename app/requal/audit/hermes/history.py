"""One job's runs, folded oldest first into its findings."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from requal.audit.files import Record
from requal.audit.hermes.database import Run
from requal.audit.hermes.delivery import Delivery, delivery_of
from requal.audit.hermes.jobs import Job, Outputs, exit_code_in
from requal.audit.report import Finding, counted, excerpt

EXAMPLES_KEPT = 5


@dataclass
class _Runs:
    """Any number of runs, in constant space."""

    count: int = 0
    first_at: str = ""
    last_at: str = ""
    last_error: str = ""
    ids: list[str] = field(default_factory=list)

    def add(self, run: Run) -> None:
        self.count += 1
        self.first_at = self.first_at or run.began_at
        self.last_at, self.last_error = run.began_at, run.error
        if self.count <= EXAMPLES_KEPT and run.id:
            self.ids.append(run.id)

    def evidence(self) -> Record:
        return {"runs": self.count, "first_at": self.first_at, "last_at": self.last_at, "run_ids": self.ids}


class History:
    def __init__(self, job: Job, outputs: Outputs, runs: Iterable[Run]) -> None:
        self.deliveries: Counter[tuple[str, Delivery]] = Counter()
        self._job, self._outputs = job, outputs
        self._undelivered, self._unreported, self._unknown = _Runs(), _Runs(), _Runs()
        self._streak = self._longest_streak = _Runs()
        self._exits: list[Record] = []
        self._exit_count = 0
        self._fold(runs)

    def findings(self) -> Iterator[Finding]:
        if self._undelivered.count:
            yield self._undelivered_results()
        if self._unreported.count:
            yield self._unreported_failures()
        if self._exit_count:
            yield self._hidden_exit_codes()
        if self._unknown.count:
            message = f"{counted(self._unknown.count, 'run')} ended with nobody knowing if the work happened."
            yield job_finding("outcome_unknown", self._job, message, self._unknown.evidence())

    def _fold(self, runs: Iterable[Run]) -> None:
        for output in self._outputs.all:
            self._note_exit(output.hidden_exit, output=output.name)
        previous = None  # `jobs.json` speaks of the latest finished run only, so stay one behind.
        for run in runs:
            if run.status == "unknown":
                self._unknown.add(run)
            elif run.status in ("completed", "failed"):
                if previous:
                    self._finished(previous, latest=False)
                previous = run
        if previous:
            self._finished(previous, latest=True)

    def _finished(self, run: Run, *, latest: bool) -> None:
        delivery = delivery_of(run, self._job, self._outputs, latest=latest)
        self.deliveries[run.status, delivery] += 1
        if _is_unreported(run.status, delivery):
            self._unreported.add(run)
            self._streak.add(run)
            if self._streak.count > self._longest_streak.count:
                self._longest_streak = self._streak
        elif self._streak.count:
            self._streak = _Runs()
        if _is_undelivered(run.status, delivery):
            self._undelivered.add(run)
        error = run.error or (self._job.last_error if latest and self._job.last_status == "ok" else "")
        if error and run.status == "completed" and not ((own := self._outputs.of(run)) and own.hidden_exit):
            self._note_exit(exit_code_in(error), run_id=run.id)

    def _note_exit(self, found: Record | None, **where: str) -> None:
        if found:
            self._exit_count += 1
            self._exits = [*self._exits, found | where][-EXAMPLES_KEPT:]

    def _undelivered_results(self) -> Finding:
        deliveries = {
            delivery: n
            for (status, delivery), n in self.deliveries.items()
            if _is_undelivered(status, delivery)
        }
        lost = sum(n for delivery, n in deliveries.items() if delivery.verdict == "lost")
        evidence = self._undelivered.evidence() | {
            "lost": lost,
            "undetermined": self._undelivered.count - lost,
            "reasons": {delivery.name.lower(): n for delivery, n in deliveries.items()},
            "last_delivery_error": excerpt(self._job.last_delivery_error),
        }
        reasons = ", ".join(
            f"{n:,} {delivery.verdict} ({delivery.reason})" for delivery, n in deliveries.items()
        )
        message = f"{counted(self._undelivered.count, 'completed run')} reached nobody: {reasons}."
        message += _quoted("Last delivery error", self._job.last_delivery_error)
        return job_finding("undelivered", self._job, message, evidence)

    def _unreported_failures(self) -> Finding:
        longest = self._longest_streak
        evidence = self._unreported.evidence() | {
            "longest_streak": longest.count,
            "longest_streak_from": longest.first_at,
            "longest_streak_to": longest.last_at,
            "current_streak": self._streak.count,
            "reasons": {
                f.name.lower(): n for (status, f), n in self.deliveries.items() if _is_unreported(status, f)
            },
            "last_error": excerpt(self._unreported.last_error),
        }
        message = f"Nobody was told of {counted(self._unreported.count, 'failure')}"
        if longest.count > 1:
            message += f", {longest.count:,} in a row from {longest.first_at} to {longest.last_at}"
        message += ". It is still failing." if self._streak.count else "."
        message += _quoted("Last error", self._unreported.last_error)
        return job_finding("failure_unreported", self._job, message, evidence)

    def _hidden_exit_codes(self) -> Finding:
        last = self._exits[-1]
        message = (
            f"{counted(self._exit_count, 'run')} passed as completed with a non-zero exit code on record."
        )
        evidence = {"runs": self._exit_count, "exit_code": last["exit_code"], "examples": self._exits}
        return job_finding("exit_code_hidden", self._job, message + _quoted("Last", last["quote"]), evidence)


def job_finding(code: str, job: Job, message: str, evidence: Record) -> Finding:
    message = f"({excerpt(job.name)}) {message}" if job.name else message
    return Finding(
        code, job.id, message, {"name": job.name or None, "deliver": job.deliver or None} | evidence
    )


def _is_undelivered(status: str, delivery: Delivery) -> bool:
    return status == "completed" and delivery.reached_nobody and delivery.verdict != "intended"


def _is_unreported(status: str, delivery: Delivery) -> bool:
    """Choosing silence for results is not choosing it for failures. Only an acknowledgement is."""
    return status == "failed" and delivery.reached_nobody and delivery is not Delivery.ACKNOWLEDGED


def _quoted(label: str, words: str) -> str:
    return f" {label}: {excerpt(words)}" if words else ""
