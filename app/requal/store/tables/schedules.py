from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKeyConstraint, Index, PrimaryKeyConstraint, text

from requal.contract.deliveries import DeliveryPlan
from requal.contract.schedules import RunTerms
from requal.contract.states import Overlap, ScheduleKind, SlotState
from requal.contract.workspaces import Pause
from requal.store.tables.base import Json, Row, Str, Subject, Time, one_of


class ScheduleRow(Subject):
    """A removed schedule keeps its row, so that its chain goes on if the name is used again."""

    chain = "schedule"

    name: Str[str]
    workspace: Str[str]
    kind: Str[ScheduleKind]
    cron: Str[str | None]
    every_seconds: int | None
    timezone: Str[str]
    grace_seconds: int
    overlap: Str[Overlap]
    delivery: Json[DeliveryPlan]
    task: Json[RunTerms]

    # What its runs rest on.
    declared: bool
    access_id: Str[str]
    set_by: Str[str]
    set_at: Time[datetime]

    paused: Json[Pause | None] = None
    removed: bool = False
    next_slot_at: Time[datetime | None] = None
    due_at: Time[datetime | None] = None  # when the watchdog is to fire that slot, or to call it missed
    last_slot_at: Time[datetime | None] = None
    last_slot_state: Str[SlotState | None] = None

    # Null unless it expects runs. The key is encrypted, so a ping finds it by the hash.
    ping_key: Str[str | None] = None
    ping_hash: Str[str | None] = None
    pings_paid_until: Time[datetime | None] = None


class ScheduleTable(ScheduleRow, table=True):
    __tablename__ = "schedules"
    __table_args__ = (
        PrimaryKeyConstraint("name", "workspace"),
        CheckConstraint("(cron IS NULL) <> (every_seconds IS NULL)", name="says_when"),
        Index("schedules_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
        Index("schedules_by_ping", "ping_hash", unique=True, postgresql_where=text("ping_hash IS NOT NULL")),
    )


class SlotRow(Row):
    schedule: Str[str]
    workspace: Str[str]
    due_at: Time[datetime]
    state: Str[SlotState]
    task_id: Str[str | None]
    detail: Str[str | None]
    recorded_at: Time[datetime]


class SlotTable(SlotRow, table=True):
    __tablename__ = "slots"
    __table_args__ = (
        PrimaryKeyConstraint("schedule", "workspace", "due_at"),
        ForeignKeyConstraint(["schedule", "workspace"], ["schedules.name", "schedules.workspace"]),
        one_of("state", SlotState),
    )
