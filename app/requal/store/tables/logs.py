from datetime import datetime

from sqlalchemy import Index, PrimaryKeyConstraint

from requal.store.tables.base import Big, Row, Str, Time


class LogChunkRow(Row):
    """One write's lines. It has no foreign key, whose lock on the attempt a heartbeat would wait for."""

    attempt_id: Str[str]
    workspace: Str[str]
    last_line: Big[int]
    total_bytes: Big[int]  # of the attempt's log, up to here
    at: Time[datetime]
    text: Str[str]


class LogChunkTable(LogChunkRow, table=True):
    __tablename__ = "log_chunks"
    __table_args__ = (PrimaryKeyConstraint("attempt_id", "last_line"), Index("log_chunks_by_age", "at"))
