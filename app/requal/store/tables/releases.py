from datetime import datetime

from sqlalchemy import Index, PrimaryKeyConstraint

from requal.contract.releases import Authority, Binding
from requal.store.tables.base import Json, Row, Str, Time, belongs_to_task


class ReleaseRow(Row):
    id: Str[str]
    workspace: Str[str]
    task_id: Str[str]
    attempt: int
    revision: int
    authority: Json[Authority]
    access_id: Str[str]
    bindings: Json[list[Binding]]
    created_at: Time[datetime]


class ReleaseTable(ReleaseRow, table=True):
    __tablename__ = "releases"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        belongs_to_task(),
        Index("one_release_per_attempt", "task_id", "workspace", "attempt", unique=True),
    )
