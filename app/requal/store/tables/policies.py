from datetime import datetime
from decimal import Decimal

from sqlalchemy import CheckConstraint, Index, PrimaryKeyConstraint

from requal.contract.policies import PolicyLimitRequest
from requal.contract.states import PolicyDecision
from requal.store.tables.base import Json, Row, Str, Strs, Time, one_of


class PolicyRow(Row):
    id: Str[str]
    workspace: Str[str]
    name: Str[str | None]
    target: Str[str]
    action: Str[str]
    when: Str[str | None]
    decision: Str[PolicyDecision]
    approvals: int
    approvers: Strs[list[str]]
    limit: Json[PolicyLimitRequest | None]
    set_by: Str[str]
    set_at: Time[datetime]


class PolicyTable(PolicyRow, table=True):
    __tablename__ = "policies"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        one_of("decision", PolicyDecision),
        Index("policies_of_workspace", "workspace"),
    )


class SpendRow(Row):
    """What the sends under one key took from one limit. It outlives its operation, and its rule."""

    idempotency_key: Str[str]
    counter: Str[str]
    workspace: Str[str]
    bucket: Str[str]
    amount: Decimal
    spent_at: Time[datetime]
    disproved: bool = False


class SpendTable(SpendRow, table=True):
    __tablename__ = "policy_spends"
    __table_args__ = (
        PrimaryKeyConstraint("idempotency_key", "counter"),
        CheckConstraint("amount >= 0", name="no_negative_spend"),
        Index("policy_spends_in_window", "counter", "bucket", "spent_at"),
        Index("policy_spends_by_age", "spent_at"),
    )
