from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKeyConstraint, Index, PrimaryKeyConstraint, text

from requal.contract.states import Ending, Outcome
from requal.contract.usage import Usage
from requal.store.tables.base import Json, Row, Str, Strs, Time, Value


class AttemptRow(Row):
    id: Str[str]
    workspace: Str[str]
    task_id: Str[str]
    number: int
    release_id: Str[str]
    queue: Str[str]
    claimant: Str[str]
    node: Str[str | None]
    session_id: Str[str | None]
    token_hash: Str[str]

    # No index holds a clock, so that a heartbeat rewrites no index entry.
    lease_seconds: int
    stall_seconds: int | None
    started_at: Time[datetime]
    heartbeat_at: Time[datetime]
    lease_expires_at: Time[datetime]
    stall_at: Time[datetime | None] = None
    deadline_at: Time[datetime]
    progress: Value = None
    progress_at: Time[datetime | None] = None
    stall_noted: bool = False
    waiting_on: Strs[list[str]] = []
    usage: Json[Usage | None] = None
    over_budget: bool = False  # it has to end, and its task to wait for a larger budget

    ended_at: Time[datetime | None] = None
    ending: Str[Ending | None] = None
    outcome: Str[Outcome | None] = None
    confirmed: bool = False
    # Digests of what its worker said, by which a repeat is known.
    closing_digest: Str[str | None] = None
    late_reports: Strs[list[str]] = []


class AttemptTable(AttemptRow, table=True):
    __tablename__ = "attempts"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        ForeignKeyConstraint(["release_id"], ["releases.id"], ondelete="CASCADE"),
        CheckConstraint("(ended_at IS NULL) = (ending IS NULL)", name="ended_for_a_reason"),
        Index(
            "one_live_attempt", "workspace", "task_id", unique=True, postgresql_where=text("ended_at IS NULL")
        ),
        Index("one_attempt_per_release", "release_id", unique=True),
    )
