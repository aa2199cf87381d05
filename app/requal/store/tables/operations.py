from datetime import datetime

from sqlalchemy import Index, PrimaryKeyConstraint, text

from requal.contract.operations import LookupRecord
from requal.contract.policies import AppliedRule
from requal.contract.reports import Error
from requal.contract.states import ApprovalState, OperationState
from requal.rules.approvals import ApprovalRecord, needs
from requal.rules.sends import UNSETTLED, SendRecord
from requal.store.tables.base import Json, Row, Str, Strs, Time, Value, belongs_to_task, one_of

IS_UNSETTLED = f"state IN {UNSETTLED}"


class OperationRow(Row):
    """It changes only under its task's lock, and its events are in its task's chain."""

    id: Str[str]
    uid: Str[str]  # sorts by age, which the id cannot
    workspace: Str[str]
    task_id: Str[str]
    attempt_id: Str[str]
    key: Str[str]
    target: Str[str]
    action: Str[str]
    arguments: Value = None
    digest: Str[str]
    state: Str[OperationState] = "awaiting_approval"
    proposed_by: Strs[list[str]] = []
    created_at: Time[datetime]
    updated_at: Time[datetime]

    approval: Str[ApprovalState] = "awaiting_approval"
    decided_by: Str[str | None] = None
    decision_reason: Str[str | None] = None
    approval_expires_at: Time[datetime | None] = None
    rules: Json[list[AppliedRule]] = []
    approvals: Json[list[ApprovalRecord]] = []
    counted_keys: Strs[list[str] | None] = None  # null until a send spends a limit

    sends: Json[list[SendRecord]] = []
    lookups: Json[list[LookupRecord]] = []
    result: Value = None
    error: Json[Error | None] = None
    resolved_by: Str[str | None] = None
    resolution_reason: Str[str | None] = None

    # What the watchdog has yet to do about it.
    expire_at: Time[datetime | None] = None
    poll_at: Time[datetime | None] = None
    polls: int = 0
    escalate_at: Time[datetime | None] = None

    @property
    def needs(self) -> str | None:
        return needs(self.rules) if self.approval == "awaiting_approval" else None

    @property
    def send(self) -> int:
        return len(self.sends)

    @property
    def idempotency_key(self) -> str | None:
        return self.sends[-1].idempotency_key if self.sends else None


class OperationTable(OperationRow, table=True):
    __tablename__ = "operations"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        belongs_to_task(),
        one_of("state", OperationState),
        Index(
            "one_in_flight_per_digest",
            "workspace",
            "digest",
            unique=True,
            postgresql_where=text("state = 'in_flight'"),
        ),
        Index("operations_unsettled", "workspace", "digest", postgresql_where=text(IS_UNSETTLED)),
        Index(
            "operations_awaiting", "workspace", "uid", postgresql_where=text("approval = 'awaiting_approval'")
        ),
        Index("operations_by_age", "uid"),
        Index("operations_of_task", "task_id", "workspace", "uid"),
        Index("operations_of_target", "workspace", "target", "uid"),
        Index("operations_by_digest", "task_id", "digest"),
        Index("operations_identical", "digest", "workspace", "uid"),
        Index("operations_to_expire", "expire_at", postgresql_where=text("expire_at IS NOT NULL")),
        Index("operations_to_poll", "poll_at", postgresql_where=text("poll_at IS NOT NULL")),
        Index("operations_to_escalate", "escalate_at", postgresql_where=text("escalate_at IS NOT NULL")),
    )
