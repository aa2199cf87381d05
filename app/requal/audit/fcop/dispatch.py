"""Was each worker woken for an active task, and under one live lease?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from requal.audit.fcop.workspace import Document, Workspace, short_id
from requal.audit.files import Record, instant, objects, read_json, text
from requal.audit.report import Finding, UnreadableInput

STATE_FILE = ".codeflowmu/dispatch/dispatch-state.json"


@dataclass(frozen=True)
class _Lease:
    record: Record
    acquired: datetime
    expires: datetime
    released: datetime | None

    @property
    def ends(self) -> datetime:
        return min(self.expires, self.released or self.expires)

    @property
    def name(self) -> str:
        return f"{text(self.record.get('lease_id'))} of {text(self.record.get('agent_id'))}"

    def evidence(self) -> Record:
        names = ("lease_id", "attempt_id", "agent_id", "acquired_at", "expires_at", "released_at")
        return {name: text(self.record.get(name)) or None for name in names}


class Dispatches:
    """CodeFlowMu's attempts and leases. Plain FCoP has neither, and shows a wake only by its report."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        path = workspace.root / STATE_FILE
        state = read_json(path) if path.exists() else {}
        if not isinstance(state, dict):
            raise UnreadableInput(f"{path} is not a JSON object.")
        self.attempts = objects(state.get("attempts"), workspace.unread, f"{STATE_FILE}, attempts")
        self.leases = objects(state.get("leases"), workspace.unread, f"{STATE_FILE}, leases")

    def early_wakes(self) -> Iterator[Finding]:
        findings = [finding for attempt in self.attempts if (finding := self._early_wake(attempt))]
        yield from findings
        known = {finding.subject for finding in findings}
        for report in self._workspace.evidence:
            tasks = self._workspace.tasks_of(report) if report.kind == "REPORT" else []
            if tasks and all(map(_never_activated, tasks)) and tasks[0].path not in known:
                known.add(tasks[0].path)
                message = f"{report.path} reports on it, yet it was never activated."
                evidence = {"basis": "report", "report": report.path}
                yield Finding("woken_before_activation", tasks[0].path, message, evidence)

    def lease_faults(self, now: datetime) -> Iterator[Finding]:
        for task_id, leases in self._leases_by_task().items():
            subject = next((task.path for task in self._workspace.find(task_id)), task_id)
            held: _Lease | None = None
            for lease in sorted(leases, key=lambda lease: lease.acquired):
                if lease.expires < (lease.released or now):
                    ending = "before it was released" if lease.released else "and was never released"
                    message = f"Lease {lease.name} lapsed at {lease.expires.isoformat()}, {ending}."
                    yield Finding("lease_lapsed", subject, message, lease.evidence())
                if held and lease.acquired < held.ends:
                    message = f"Leases {held.name} and {lease.name} were held at once."
                    yield Finding(
                        "lease_doubled", subject, message, {"leases": [held.evidence(), lease.evidence()]}
                    )
                if not held or lease.ends > held.ends:
                    held = lease

    def _leases_by_task(self) -> dict[str, list[_Lease]]:
        leases = defaultdict(list)
        for record in self.leases:
            task_id = short_id(text(record.get("task_id")))
            acquired, expires, released = (
                instant(record.get(f"{n}_at")) for n in ("acquired", "expires", "released")
            )
            if task_id and acquired and expires and (released or not record.get("released_at")):
                leases[task_id].append(_Lease(record, acquired, expires, released))
            else:
                reason = "a lease with no task, or with an unreadable time"
                self._workspace.unread.add(STATE_FILE, reason, text(record.get("lease_id")))
        return leases

    def _early_wake(self, attempt: Record) -> Finding | None:
        """A claim rightly comes before activation. The wake is when the attempt starts running."""
        attempt_id, status = text(attempt.get("attempt_id")), text(attempt.get("status"))
        woken = instant(attempt.get("running_at"))
        if not woken and status not in ("running", "reported"):
            return None
        tasks = self._workspace.find(text(attempt.get("task_id")))
        if not tasks:
            self._workspace.unread.add(STATE_FILE, "an attempt on a task that is not on disk", attempt_id)
            return None
        evidence = {
            "attempt_id": attempt_id,
            "status": status,
            "woken_at": text(attempt.get("running_at")) or None,
        }
        if all(_never_activated(task) or (status == "running" and task.folder == "inbox") for task in tasks):
            message = f"Attempt {attempt_id} woke a worker, yet the task is still in inbox."
            return Finding(
                "woken_before_activation", tasks[0].path, message, evidence | {"basis": "directory"}
            )
        if woken and all(_stage_at(task, woken) == "inbox" for task in tasks):
            times = (instant(move.get("at")) for move in tasks[0].entries_into("active"))
            gap = min(((at - woken).total_seconds() for at in times if at and at > woken), default=None)
            message = f"By the timestamps, attempt {attempt_id} woke a worker while the task was in inbox"
            message += f", {gap:g} s before its activation." if gap else "."
            return Finding(
                "woken_before_activation",
                tasks[0].path,
                message,
                evidence | {"basis": "timestamps", "gap_seconds": gap},
            )
        return None


def _never_activated(task: Document) -> bool:
    return task.folder == "inbox" and not task.entries_into("active")


def _stage_at(task: Document, moment: datetime) -> str | None:
    """Where the task's transitions put it at that moment, or None if they do not say."""
    stage = text(task.transitions[0].get("from")) if task.transitions else None
    for move in task.transitions:
        at = instant(move.get("at"))
        if at is None:
            return None
        if at <= moment:
            stage = text(move.get("to"))
    return stage
