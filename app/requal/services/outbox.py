"""Writing to the outbox, in the transaction of the change that is to be told. Nothing is sent from here."""

from typing import Any, NamedTuple

from requal.contract.deliveries import DeliveryRecord
from requal.contract.errors import refusal
from requal.contract.states import DeliveryKind
from requal.rules import deliveries as rules
from requal.services.signals import Topics
from requal.services.work import Work
from requal.store.tables.deliveries import DeliveryRow


class Letter(NamedTuple):
    """What a message says, whoever it is sent to."""

    type: str
    title: str
    text: str
    page: str | None
    """Its path within the console."""
    data: dict[str, Any]


def require_channel(work: Work, name: str | None) -> None:
    if name is not None and name not in work.settings.channels:
        raise refusal("unknown_channel", f"There is no channel {name!r}. Ask an admin to set it up.")


def add(work: Work, kind: DeliveryKind, letter: Letter, **about: Any) -> DeliveryRow:
    """The caller goes on to send it, await its receipt, or settle it."""
    delivery = DeliveryRow(
        id=work.new_id("msg"),
        workspace=work.workspace,
        kind=kind,
        created_at=work.now,
        **letter._asdict(),
        **about,
    )
    work.db.add(delivery)
    return delivery


def send(work: Work, delivery: DeliveryRow) -> DeliveryRow:
    delivery.lane = f"channel/{delivery.channel}" if delivery.channel else f"worker/{delivery.worker}"
    delivery.state, delivery.next_try_at = "pending", work.now
    delivery.settled_at = delivery.receipt_due_at = delivery.reason = None
    work.db.save(delivery)
    work.topics.add(Topics.OUTBOX)
    return delivery


def show(work: Work, delivery: DeliveryRow) -> DeliveryRecord:
    return DeliveryRecord.model_validate({**vars(delivery), "state": rules.state_at(delivery, work.now)})
