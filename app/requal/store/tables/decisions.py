from datetime import datetime

from sqlalchemy import Index, PrimaryKeyConstraint

from requal.store.tables.base import Big, Row, Str, Time


class DecisionRow(Row):
    """Points to an event that is a decision. An index on `events` would be paid for by every other event."""

    workspace: Str[str]
    subject: Str[str]
    seq: Big[int]
    at: Time[datetime]
    actor: Str[str]
    kind: Str[str]
    operation_id: Str[str | None]


class DecisionTable(DecisionRow, table=True):
    __tablename__ = "decisions"
    __table_args__ = (
        PrimaryKeyConstraint("subject", "workspace", "seq"),
        Index("decisions_by_time", "at", "subject", "seq"),
    )
