from datetime import datetime

from sqlalchemy import CheckConstraint, PrimaryKeyConstraint

from requal.contract.usage import Budget
from requal.contract.workspaces import Pause, QueueLimits
from requal.store.tables.base import Json, Row, Str, Strs, Subject, Time


class WorkspaceRow(Subject):
    """Its chain records what admins configure: principals, access, policy, targets, queues and channels."""

    chain = "workspace"

    name: Str[str]
    capacity: int | None = None
    budget: Json[Budget | None] = None
    paused_queues: Json[dict[str, Pause]] = {}
    queue_limits: Json[dict[str, QueueLimits]] = {}

    # Every transaction reads this row, and so knows without another look whether there is anyone to tell.
    channels: Strs[list[str]] = []
    push_workers: int = 0


class WorkspaceTable(WorkspaceRow, table=True):
    __tablename__ = "workspaces"
    __table_args__ = (PrimaryKeyConstraint("name"),)


class ServiceRow(Row):
    """The one row that all replicas share."""

    id: bool = True
    beat_at: Time[datetime]
    watchdog_at: Time[datetime | None] = None
    paused: Json[Pause | None] = None


class ServiceTable(ServiceRow, table=True):
    __tablename__ = "service"
    __table_args__ = (PrimaryKeyConstraint("id"), CheckConstraint("id", name="one_row"))
