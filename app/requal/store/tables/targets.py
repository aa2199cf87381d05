from datetime import datetime

from sqlalchemy import PrimaryKeyConstraint

from requal.store.tables.base import Row, Str, Time


class TargetRow(Row):
    workspace: Str[str]
    name: Str[str]
    lookup_url: Str[str | None]
    lookup_token: Str[str | None]
    rejects_late_requests: bool
    replay_window_seconds: int | None
    set_by: Str[str]
    set_at: Time[datetime]


class TargetTable(TargetRow, table=True):
    __tablename__ = "targets"
    __table_args__ = (PrimaryKeyConstraint("workspace", "name"),)
