"""A worker may be woken only for a task that is already active."""

from collections.abc import Iterator
from datetime import datetime

from requal.audit.fcop.workspace import DISPATCH_STATE, Document, Workspace
from requal.audit.files import Record, instant, text
from requal.audit.report import Finding

CODE = "woken_before_activation"


def early_wakes(workspace: Workspace) -> Iterator[Finding]:
    findings = [finding for attempt in workspace.attempts if (finding := _early_wake(workspace, attempt))]
    yield from findings
    # Plain FCoP records no attempts. There, a wake shows only by the report that it led to.
    known = {finding.subject for finding in findings}
    for report in workspace.evidence:
        tasks = workspace.tasks_of(report) if report.kind == "REPORT" else []
        if tasks and all(map(_never_activated, tasks)) and tasks[0].path not in known:
            known.add(tasks[0].path)
            message = f"{report.path} reports on it, yet it was never activated."
            yield Finding(CODE, tasks[0].path, message, {"basis": "report", "report": report.path})


def _early_wake(workspace: Workspace, attempt: Record) -> Finding | None:
    """A claim rightly comes before activation. The wake is when the attempt starts running."""
    facts = {name: text(attempt.get(name)) or None for name in ("attempt_id", "status", "running_at")}
    status, woken = facts["status"], instant(facts["running_at"])
    if not facts["running_at"] and status not in ("running", "reported"):
        return None
    if facts["running_at"] and not woken:
        workspace.unread.add(DISPATCH_STATE, "an attempt with an unreadable time", facts["running_at"])
    tasks = workspace.find(text(attempt.get("task_id")))
    if not tasks:
        workspace.unread.add(DISPATCH_STATE, "an attempt's task is not on disk", text(attempt.get("task_id")))
    elif all(_never_activated(task) or (status == "running" and task.folder == "inbox") for task in tasks):
        message = "An attempt woke a worker, yet the task is still in inbox."
        return Finding(CODE, tasks[0].path, message, facts | {"basis": "directory"})
    elif woken and all(_stage_at(workspace, task, woken) == "inbox" for task in tasks):
        gap = _seconds_to_activation(tasks[0], woken)
        message = "By the timestamps, an attempt woke a worker while the task was in inbox"
        message += f", {gap:g} s before its activation." if gap else "."
        return Finding(CODE, tasks[0].path, message, facts | {"basis": "timestamps", "gap_seconds": gap})
    return None


def _never_activated(task: Document) -> bool:
    return task.folder == "inbox" and not task.entries_into("active")


def _stage_at(workspace: Workspace, task: Document, moment: datetime) -> str | None:
    """Where the task's transitions put it at that moment, or None if they do not say."""
    stage = text(task.transitions[0].get("from")) if task.transitions else None
    for move in task.transitions:
        at = instant(move.get("at"))
        if at is None:
            workspace.unread.add(task.path, "a transition with an unreadable time", text(move.get("at")))
            return None
        if at <= moment:
            stage = text(move.get("to"))
    return stage


def _seconds_to_activation(task: Document, moment: datetime) -> float | None:
    times = (instant(move.get("at")) for move in task.entries_into("active"))
    return min(((at - moment).total_seconds() for at in times if at and at > moment), default=None)
