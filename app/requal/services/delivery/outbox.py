"""The outbox: a message is written with the change that it tells of, and later settled. `sender` sends it."""

from typing import Any, NamedTuple

from requal.contract.deliveries import DeliveryRecord
from requal.contract.states import DeliveryKind, DeliveryState
from requal.rules import deliveries as rules
from requal.rules.incidents import Symptom
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.tasks import TaskRow


class Content(NamedTuple):
    """What a message says, whoever it is sent to."""

    type: str
    title: str
    text: str
    page: str | None
    """Its path within the console."""
    data: dict[str, Any]


def add(work: Work, kind: DeliveryKind, content: Content, **about: Any) -> DeliveryRow:
    """The caller goes on to send it, await its receipt, or settle it."""
    delivery = DeliveryRow(
        id=work.new_id("msg"),
        workspace=work.workspace,
        kind=kind,
        created_at=work.now,
        **content._asdict(),
        **about,
    )
    work.db.add(delivery)
    return delivery


def send(work: Work, delivery: DeliveryRow) -> DeliveryRow:
    delivery.destination = f"channel/{delivery.channel}" if delivery.channel else f"worker/{delivery.worker}"
    delivery.state, delivery.next_try_at = "pending", work.now
    delivery.settled_at = delivery.receipt_due_at = delivery.reason = None
    work.db.save(delivery)
    work.topics.add(Topics.OUTBOX)
    return delivery


def show(work: Work, delivery: DeliveryRow) -> DeliveryRecord:
    return DeliveryRecord.model_validate({**vars(delivery), "state": rules.state_at(delivery, work.now)})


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
