from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKeyConstraint, Index, PrimaryKeyConstraint

from requal.contract.grants import Hold, Pin, Scope
from requal.contract.states import AutomaticKind, GrantState, RecoveryAction
from requal.store.tables.base import Json, Row, Str, Strs, Subject, Time, belongs_to_task, one_of


class GrantRow(Subject):
    chain = "grant"

    id: Str[str]
    workspace: Str[str]
    state: Str[GrantState] = "pending"
    grantee: Str[str]
    requested_by: Str[str]
    reason: Str[str]
    tasks: Json[list[Pin]]
    actions: Strs[list[RecoveryAction]]
    max_uses: int
    uses: int = 0
    ttl_seconds: int
    incident_id: Str[str | None]
    require_review: bool
    holds: Json[list[Hold]]
    created_at: Time[datetime]
    decided_by: Str[str | None] = None
    decided_at: Time[datetime | None] = None
    decision_reason: Str[str | None] = None
    expires_at: Time[datetime | None] = None
    revoked_by: Str[str | None] = None
    revoked_at: Time[datetime | None] = None
    revocation_reason: Str[str | None] = None
    scope: Json[Scope | None]
    max_uses_per_task: int | None
    automatic: Strs[list[AutomaticKind]]
    backoff_seconds: int
    suspend_after: int
    failures: int = 0
    suspended_at: Time[datetime | None] = None


class GrantTable(GrantRow, table=True):
    __tablename__ = "grants"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        one_of("state", GrantState),
        CheckConstraint("uses <= max_uses", name="never_overspent"),
        Index("grants_by_state", "state", "workspace", "id"),
    )


class GrantUsesRow(Row):
    """How often a grant with a limit for each task was spent on one. The task's lock guards it."""

    task_id: Str[str]
    workspace: Str[str]
    grant_id: Str[str]
    uses: int = 0


class GrantUsesTable(GrantUsesRow, table=True):
    __tablename__ = "grant_uses"
    __table_args__ = (
        PrimaryKeyConstraint("task_id", "workspace", "grant_id"),
        belongs_to_task(),
        ForeignKeyConstraint(["grant_id"], ["grants.id"]),
        Index("uses_of_grant", "grant_id"),
    )
