"""`requal audit hermes`: holds each run's status against what was delivered."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from requal.audit.files import instant
from requal.audit.hermes.database import Incident, Run, locate, open_database
from requal.audit.hermes.delivery import KNOWN_OUTCOMES, Delivery
from requal.audit.hermes.history import History, job_finding
from requal.audit.hermes.jobs import Job, Outputs, read_jobs
from requal.audit.report import Report, Table, UnreadableInput, counted, excerpt, percent

UNFINISHED = ("claimed", "running")
STATUSES = ("completed", "failed", "unknown", *UNFINISHED)
ROWS_HERMES_KEEPS = 1000


def audit_hermes(path: Path, *, now: datetime, overdue_after: timedelta, limit: int) -> Report:
    file = locate(path)
    audit = _Audit(Report(str(file), limit), file.parent, now, overdue_after)
    with open_database(file) as database:
        audit.check_runs(database.runs())
        audit.check_incidents(database.incidents())
    return audit.conclude()


class _Audit:
    def __init__(self, report: Report, folder: Path, now: datetime, overdue_after: timedelta) -> None:
        self._report, self._folder = report, folder
        self._now, self._overdue_after = now, overdue_after
        self._unread = report.not_understood
        self._jobs = read_jobs(folder / "jobs.json", self._unread)
        # Listed rather than joined, since a job id in the database could name any path.
        self._output_folders = {path.name: path for path in folder.glob("output/*") if path.is_dir()}
        self._cells: Counter[tuple[str, str]] = Counter()
        self._deliveries: Counter[tuple[str, Delivery]] = Counter()

    def check_runs(self, runs: Iterable[Run]) -> None:
        pruned = dict(self._jobs)
        for job_id, own_runs in groupby(self._understood(runs), attrgetter("job_id")):
            pruned.pop(job_id, None)
            self._deliveries.update(self._check_job(self._job(job_id), own_runs).deliveries)
        for job in pruned.values():
            self._check_job(job, [job.last_run()])

    def check_incidents(self, incidents: Iterable[Incident]) -> None:
        resolved = 0
        for incident in incidents:
            if incident.state == "detected" and not incident.acked_at:
                error = excerpt(incident.error)
                message = f"An incident first seen at {incident.first_seen_at} alerted nobody: {error}"
                evidence = incident._asdict() | {"error": error}
                self._report.add(
                    job_finding("incident_unreported", self._job(incident.job_id), message, evidence)
                )
            elif incident.state == "resolved":
                resolved += 1
            elif incident.state not in ("detected", "alerted", "closed"):
                self._unread.add(f"incident {incident.id}", "unknown state", incident.state)
        if resolved:
            self._report.notes.append(
                f"{counted(resolved, 'incident')} resolved. That state does not say if anyone was told."
            )

    def conclude(self) -> Report:
        report, runs = self._report, self._cells.total()
        if not runs and self._unread.count and not report.findings:
            first = ": ".join(self._unread.examples[0].values())
            raise UnreadableInput(f"No run in {report.source} was understood ({first}).")
        completed = Counter(
            {delivery: n for (status, delivery), n in self._deliveries.items() if status == "completed"}
        )
        silent = sum(n for delivery, n in completed.items() if delivery.reached_nobody)
        report.headline = _headline(completed, silent)
        report.summary = {
            "runs": runs,
            "completed": completed.total(),
            "reached_nobody": silent,
            "reached_nobody_percent": percent(silent, completed.total()),
            "now": self._now.isoformat(),
        }
        report.tables = {
            "status_by_delivery": _status_table(self._cells),
            "fates": _delivery_table(self._deliveries),
        }
        report.notes += self._limits_of_the_records()
        return report

    def _job(self, job_id: str) -> Job:
        return self._jobs.get(job_id) or Job(job_id)

    def _check_job(self, job: Job, runs: Iterable[Run]) -> History:
        history = History(job, Outputs(self._output_folders.get(job.id), self._unread), runs)
        for finding in history.findings():
            self._report.add(finding)
        return history

    def _understood(self, runs: Iterable[Run]) -> Iterator[Run]:
        for run in runs:
            if run.status not in STATUSES or not run.job_id:
                self._unread.add(f"run {run.id}", "unknown status" if run.job_id else "no job id", run.status)
                continue
            if run.delivery_outcome not in KNOWN_OUTCOMES:
                self._unread.add(f"run {run.id}", "unknown delivery outcome", run.delivery_outcome)
                run = run._replace(delivery_outcome="other")
            if run.status in UNFINISHED:
                self._check_overdue(run)
            self._cells[run.status, run.delivery_outcome] += 1
            yield run

    def _check_overdue(self, run: Run) -> None:
        began = instant(run.began_at)
        if began is None:
            self._unread.add(f"run {run.id}", "unfinished, with no readable start time", run.began_at)
        elif (age := self._now - began) > self._overdue_after:
            minutes = age // timedelta(minutes=1)
            message = f"Run {run.id} is still {run.status} after {counted(minutes, 'minute')}."
            evidence = {"run_id": run.id, "status": run.status, "since": run.began_at, "minutes": minutes}
            self._report.add(job_finding("overdue", self._job(run.job_id), message, evidence))

    def _limits_of_the_records(self) -> Iterator[str]:
        deliveries = {delivery for _, delivery in self._deliveries}
        if not self._jobs:
            yield "Without jobs.json beside the database, intended silence cannot be told from loss."
        elif Delivery.SUPPRESSED in deliveries:
            yield "Where a suppressed run's job or output is gone, intended silence cannot be told from loss."
        if Delivery.LOCAL in deliveries:
            yield "deliver: local counts as intended, but it is also the default: check that it was chosen."
        if Delivery.UNRECORDED in deliveries:
            yield (
                "Runs with no delivery outcome may or may not have reached anyone, failures among them. "
                "Hermes 0.19 records none, and jobs.json keeps only the latest delivery error."
            )
        if self._cells.total() >= ROWS_HERMES_KEEPS:
            yield f"Hermes keeps its newest {ROWS_HERMES_KEEPS:,} finished runs, so shares describe a window."
        if late := [job.id for job in self._jobs.values() if self._is_late(job)]:
            yield f"{counted(len(late), 'job')} came due and did not start: {excerpt(', '.join(late))}."
        for profile in sorted(self._folder.parent.glob("profiles/*/cron/executions.db")):
            yield f"Another profile has records of its own, not read here: {profile}"

    def _is_late(self, job: Job) -> bool:
        due = instant(job.next_run_at)
        if job.next_run_at and due is None:
            self._unread.add(f"job {job.id}", "no readable time for its next run", job.next_run_at)
        return job.enabled and due is not None and self._now - due > self._overdue_after


def _headline(completed: Counter[Delivery], silent: int) -> str:
    total, unrecorded = completed.total(), completed[Delivery.UNRECORDED]
    if not total:
        return "No run has completed."
    if unrecorded == total:
        return f"The records do not say whether any of {counted(total, 'completed run')} reached anyone."
    headline = f"{silent:,} of {counted(total, 'completed run')} ({percent(silent, total)}%) reached nobody"
    return f"{headline}; for {unrecorded:,} more, the records do not say." if unrecorded else f"{headline}."


def _status_table(cells: Counter[tuple[str, str]]) -> Table:
    totals = {status: sum(n for (own, _), n in cells.items() if own == status) for status in STATUSES}
    ordered = sorted(cells.most_common(), key=lambda cell: STATUSES.index(cell[0][0]))
    return Table(
        "Status against delivery",
        [
            {
                "status": status,
                "delivery": delivery or "unrecorded",
                "runs": runs,
                "percent_of_status": percent(runs, totals[status]),
                "percent_of_all": percent(runs, cells.total()),
            }
            for (status, delivery), runs in ordered
        ],
    )


def _delivery_table(deliveries: Counter[tuple[str, Delivery]]) -> Table:
    return Table(
        "Completed runs: intended silence against loss",
        [
            {
                "verdict": delivery.verdict,
                "runs": deliveries["completed", delivery],
                "reason": delivery.reason,
            }
            for delivery in Delivery
            if deliveries["completed", delivery]
        ],
    )
