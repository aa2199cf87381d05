"""The delivery of a task's result: written with its report or its stop, and kept in step with the task."""

from typing import Any

from requal.contract import limits
from requal.contract.reports import ReportSummary
from requal.contract.states import DeliveryState
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.services import lifecycle, outbox
from requal.services.outbox import Letter
from requal.services.signals import Topics
from requal.services.work import Work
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
    letter = _letter(
        task, report.outcome, text, report=ReportSummary.model_validate(report).model_dump(mode="json")
    )
    delivery = _open(work, task, letter, report_id=report.id, worker=report.reported_by)
    if reason := suppress or task.delivery.reason:
        delivery.reason = reason
        settle(work, delivery, task, "suppressed", report.reported_by if suppress else SERVICE)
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
            letter = _letter(task, "stopped", task.stop.reason or "", stop=task.stop.model_dump(mode="json"))
            _start(work, task, _open(work, task, letter))


def settle(work: Work, delivery: DeliveryRow, task: TaskRow | None, state: DeliveryState, actor: str) -> None:
    """End a delivery of any kind. The caller holds its lock, and that of its task if it has one."""
    delivery.state, delivery.settled_at = state, work.now
    delivery.next_try_at = delivery.receipt_due_at = None
    work.db.save(delivery)
    work.topics.add(Topics.deliveries(work.workspace))
    if task:
        record(work, task, delivery, actor, state)
    if state in ("failed", "unknown") and (symptom := _symptom(delivery)):
        work.symptoms.append(symptom)


def record(work: Work, task: TaskRow, delivery: DeliveryRow, actor: str, verb: str) -> None:
    if task.delivery_id == delivery.id:
        task.delivery_state = delivery.state
    noun = "wake" if delivery.kind == "wake" else "delivery"
    data = {"delivery_id": delivery.id, "channel": delivery.channel, "tries": delivery.tries}
    written = {"error": delivery.error, "reason": delivery.reason, "reference": delivery.reference}
    lifecycle.record(work, task, actor, f"{noun}.{verb}", data, **written)


def _letter(task: TaskRow, how: str, text: str, **data: Any) -> Letter:
    title = f"{task.title}: {how}" + (", awaiting review" if task.acceptance == "pending" else "")
    about = {"task": task.model_dump(include=_OF_THE_TASK), **data}
    return Letter(f"task.{how}", title, text, f"tasks/{task.id}", about)


def _open(work: Work, task: TaskRow, letter: Letter, **about: Any) -> DeliveryRow:
    channel = task.delivery and task.delivery.channel
    delivery = outbox.add(
        work, "result", letter, task_id=task.id, attempt_id=task.attempt_id, channel=channel, **about
    )
    task.delivery_id = delivery.id
    return delivery


def _start(work: Work, task: TaskRow, delivery: DeliveryRow) -> None:
    if delivery.channel:
        delivery.worker = None
        outbox.send(work, delivery)
    else:
        delivery.receipt_due_at = work.after(limits.RECEIPT_SECONDS)
    record(work, task, delivery, SERVICE, "pending")


def _symptom(delivery: DeliveryRow) -> Symptom | None:
    """A wake has its attempt's incident, and whoever sends a test is watching it."""
    way = f"channel {delivery.channel}" if delivery.channel else f"worker {delivery.worker}"
    if delivery.kind == "result":
        title = f"Results are not being delivered through {way}"
        return Symptom("undelivered_result", "critical", way, title, delivery.task_id, delivery.attempt_id)
    if delivery.kind in ("alert", "notice"):
        title = f"Alerts are not being delivered through {way}"
        return Symptom("undelivered_alert", "critical", way, title, about=delivery.channel)
    return None
