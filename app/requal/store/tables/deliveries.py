from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKeyConstraint, Index, PrimaryKeyConstraint, text

from requal.contract.states import DeliveryKind, DeliveryState
from requal.store.tables.base import Row, Str, Time, Value, belongs_to_task, one_of

NOT_DONE = "state IN ('pending', 'failed', 'unknown')"


class DeliveryRow(Row):
    """The outbox. One that has a task changes state under that task's lock, with an event in its chain."""

    id: Str[str]
    workspace: Str[str]
    kind: Str[DeliveryKind]
    state: Str[DeliveryState] = "pending"
    created_at: Time[datetime]
    settled_at: Time[datetime | None] = None

    # The message. A report's output and a wake's assignment are added when it is sent.
    type: Str[str]
    title: Str[str]
    text: Str[str]
    page: Str[str | None]
    data: Value = None

    # What it is about.
    task_id: Str[str | None] = None
    attempt_id: Str[str | None] = None
    report_id: Str[str | None] = None
    incident_id: Str[str | None] = None

    # Where it goes. Each destination is one endpoint's, and is sent apart from all others.
    channel: Str[str | None] = None
    worker: Str[str | None] = None
    destination: Str[str | None] = None

    tries: int = 0
    refusals: int = 0  # the tries that are known not to have arrived
    earlier_tries: int = 0  # before it was last redelivered by hand
    error: Str[str | None] = None
    reason: Str[str | None] = None
    reference: Str[str | None] = None

    # What the watchdog has yet to do about it.
    next_try_at: Time[datetime | None] = None
    receipt_due_at: Time[datetime | None] = None
    remind_at: Time[datetime | None] = None


def _where_set(name: str, column: str, *leading: str) -> Index:
    return Index(name, *leading, column, postgresql_where=text(f"{column} IS NOT NULL"))


class DeliveryTable(DeliveryRow, table=True):
    __tablename__ = "deliveries"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        belongs_to_task(),
        ForeignKeyConstraint(["incident_id"], ["incidents.id"], ondelete="CASCADE"),
        one_of("state", DeliveryState),
        CheckConstraint(
            "(state = 'pending') = (next_try_at IS NOT NULL OR receipt_due_at IS NOT NULL)",
            name="pending_is_followed_up",
        ),
        CheckConstraint("state <> 'suppressed' OR reason IS NOT NULL", name="suppressed_for_a_reason"),
        _where_set("deliveries_to_try", "next_try_at", "workspace", "destination"),
        _where_set("deliveries_awaiting_receipt", "receipt_due_at"),
        _where_set("deliveries_to_remind", "remind_at"),
        _where_set("deliveries_of_task", "task_id"),
        _where_set("deliveries_of_incident", "incident_id"),
        Index("deliveries_not_done", "workspace", "state", postgresql_where=text(NOT_DONE)),
    )
