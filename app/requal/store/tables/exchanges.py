from datetime import datetime

from sqlalchemy import Index, PrimaryKeyConstraint

from requal.store.tables.base import Json, Row, Str, Time, belongs_to_task


class ExchangeRow(Row):
    """What the gateway keeps of an operation, to answer a repeat. It changes only under its task's lock."""

    id: Str[str]  # the operation's
    workspace: Str[str]
    task_id: Str[str]
    target: Str[str]

    # The last attempt that had it sent or was given its answer, and when.
    attempt_id: Str[str]
    written_at: Time[datetime]
    answered_at: Time[datetime | None] = None

    # The target's answer, without secrets.
    status: int | None = None
    headers: Json[list[tuple[str, str]]] = []
    body: Str[str] = ""  # in base64


class ExchangeTable(ExchangeRow, table=True):
    __tablename__ = "exchanges"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        belongs_to_task(),
        Index("exchanges_of_task", "task_id", "workspace", "written_at"),
    )
