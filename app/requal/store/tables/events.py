from sqlalchemy import BigInteger, Column, Identity, Index, PrimaryKeyConstraint, text
from sqlmodel import Field

from requal.store.tables.base import Big, Row, Str


class EventRow(Row):
    workspace: Str[str]
    subject: Str[str]
    seq: Big[int]
    body: Str[str]  # the canonical bytes that were hashed
    hash: Str[str]
    payload: Str[str | None]  # canonical too; `body` holds its digest
    batch_id: Str[str]
    ordinal: int


class EventTable(EventRow, table=True):
    __tablename__ = "events"
    __table_args__ = (
        PrimaryKeyConstraint("subject", "workspace", "seq"),
        Index("events_of_batch", "batch_id", "ordinal"),
    )


class BatchRow(Row):
    """The events of one write. The feed is these batches, in the order in which they were seen committed."""

    id: Str[str]
    workspace: Str[str]


class BatchTable(BatchRow, table=True):
    __tablename__ = "event_batches"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        Index("batches_unplaced", "workspace", "serial", postgresql_where=text("position IS NULL")),
        Index(
            "batches_placed",
            "workspace",
            "position",
            unique=True,
            postgresql_where=text("position IS NOT NULL"),
        ),
    )

    # Drawn while the writer holds its subjects' locks, so it agrees with each subject's order.
    serial: int = Field(sa_column=Column(BigInteger, Identity(), nullable=False))
    # Given only after the commit, so no later reader can find a new batch behind its cursor.
    position: Big[int | None] = None
