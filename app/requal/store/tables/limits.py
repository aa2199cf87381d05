"""Sums of usage, and recent dispatches. Apart from tasks, so that a heartbeat never waits for one."""

from datetime import date, datetime

from sqlalchemy import PrimaryKeyConstraint

from requal.store.tables.base import Big, Row, Str, Time, belongs_to_task


class TaskUsageRow(Row):
    """What one task's attempts have used; or with `tree`, those of its descendants too."""

    workspace: Str[str]
    task_id: Str[str]
    tree: bool
    micro_usd: Big[int]
    input_tokens: Big[int]
    output_tokens: Big[int]


class TaskUsageTable(TaskUsageRow, table=True):
    __tablename__ = "task_usage"
    __table_args__ = (PrimaryKeyConstraint("task_id", "workspace", "tree"), belongs_to_task())


class DailyUsageRow(Row):
    workspace: Str[str]
    day: date
    queue: Str[str]
    micro_usd: Big[int]
    input_tokens: Big[int]
    output_tokens: Big[int]


class DailyUsageTable(DailyUsageRow, table=True):
    __tablename__ = "daily_usage"
    __table_args__ = (PrimaryKeyConstraint("day", "workspace", "queue"),)


class DispatchRow(Row):
    """Kept only for a queue with a rate, and only for about as long as its window."""

    workspace: Str[str]
    queue: Str[str]
    at: Time[datetime]
    attempt_id: Str[str]


class DispatchTable(DispatchRow, table=True):
    __tablename__ = "dispatches"
    __table_args__ = (PrimaryKeyConstraint("queue", "workspace", "at", "attempt_id"),)
