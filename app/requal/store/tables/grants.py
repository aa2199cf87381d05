from datetime import datetime

from sqlalchemy import CheckConstraint, Index, PrimaryKeyConstraint

from requal.contract.grants import Hold, Pin
from requal.contract.states import GrantState, RecoveryAction
from requal.store.tables.base import Json, Str, Strs, Subject, Time, one_of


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


class GrantTable(GrantRow, table=True):
    __tablename__ = "grants"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        one_of("state", GrantState),
        CheckConstraint("uses <= max_uses", name="never_overspent"),
        Index("grants_by_state", "state", "workspace", "id"),
    )
