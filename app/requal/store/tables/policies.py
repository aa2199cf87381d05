from datetime import datetime

from sqlalchemy import Index, PrimaryKeyConstraint

from requal.contract.states import PolicyDecision
from requal.store.tables.base import Row, Str, Time, one_of


class PolicyRow(Row):
    id: Str[str]
    workspace: Str[str]
    target: Str[str]
    action: Str[str]
    decision: Str[PolicyDecision]
    set_by: Str[str]
    set_at: Time[datetime]


class PolicyTable(PolicyRow, table=True):
    __tablename__ = "policies"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        one_of("decision", PolicyDecision),
        Index("policies_of_workspace", "workspace"),
    )
