"""The record of what people decided: the ledger's events of that sort, each with what it was about."""

from datetime import datetime
from typing import Any, Literal

from requal.contract.base import Answer

DecisionKind = Literal[
    "operation.approved",
    "operation.denied",
    "operation.resolved",
    "grant.approved",
    "grant.denied",
    "grant.revoked",
    "grant.resumed",
    "grant.holds_lifted",
]


class DecisionRecord(Answer):
    at: datetime
    actor: str
    kind: DecisionKind
    outcome: str | None = None
    """Of a resolution, what was found. Of an approval, `awaiting_approval` if others had yet to approve."""
    reason: str | None = None
    task_id: str | None = None
    operation_id: str | None = None
    target: str | None = None
    action: str | None = None
    arguments: Any = None
    digest: str | None = None
    """Of the operation's target, action and arguments."""
    grant_id: str | None = None
    terms: dict[str, Any] | None = None
    """The grant as it was asked for: its `grantee`, `actions`, `tasks` or `scope`, and limits."""
    subject: str
    seq: int
    hash: str
    """With `subject` and `seq`, names the event in an export."""
