"""The delivery of a task's result: written with its report or its stop, and kept in step with the task."""

from typing import Any

from requal.contract import limits
from requal.contract.reports import ReportSummary
from requal.rules.ledger import SERVICE
from requal.services.delivery import outbox
from requal.services.delivery.outbox import Content
from requal.services.runtime.work import Work
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.reports import ReportRow
from requal.store.tables.tasks import TaskRow

_OF_THE_TASK = {"id", "title", "state", "queue", "schedule", "acceptance"}


def deliver_report(work: Work, task: TaskRow, report: ReportRow, suppress: str | None) -> None:
    """A failure that is about to be retried is not yet the result."""
    if task.delivery is None or task.delivery.mode == "not_required" or task.state == "inbox":
        return
    said = [report.summary, report.error and report.error.message]
    text = "\n\n".join(dict.fromkeys(part for part in said if part))
    content = _content(
        task, report.outcome, text, report=ReportSummary.model_validate(report).model_dump(mode="json")
    )
    delivery = _open(work, task, content, report_id=report.id, worker=report.reported_by)
    if reason := suppress or task.delivery.reason:
        delivery.reason = reason
        outbox.settle(work, delivery, task, "suppressed", report.reported_by if suppress else SERVICE)
    else:
        _start(work, task, delivery)


def follow_moves(work: Work) -> None:
    for task in work.moved.values():
        if task.delivery is None:
            continue
        if task.state == "inbox" and task.delivery_id:  # the next result gets a delivery of its own
            task.delivery_id = task.delivery_state = None
            work.db.save(task)
        elif task.state == "stopped" and task.stop and task.delivery.channel:
            content = _content(
                task, "stopped", task.stop.reason or "", stop=task.stop.model_dump(mode="json")
            )
            _start(work, task, _open(work, task, content))


def _content(task: TaskRow, how: str, text: str, **data: Any) -> Content:
    title = f"{task.title}: {how}" + (", awaiting review" if task.acceptance == "pending" else "")
    about = {"task": task.model_dump(include=_OF_THE_TASK), **data}
    return Content(f"task.{how}", title, text, f"tasks/{task.id}", about)


def _open(work: Work, task: TaskRow, content: Content, **about: Any) -> DeliveryRow:
    channel = task.delivery and task.delivery.channel
    delivery = outbox.add(
        work, "result", content, task_id=task.id, attempt_id=task.attempt_id, channel=channel, **about
    )
    task.delivery_id = delivery.id
    return delivery


def _start(work: Work, task: TaskRow, delivery: DeliveryRow) -> None:
    if delivery.channel:
        delivery.worker = None
        outbox.send(work, delivery)
    else:
        delivery.receipt_due_at = work.after(limits.RECEIPT_SECONDS)
    outbox.record(work, task, delivery, SERVICE, "pending")
