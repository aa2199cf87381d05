"""Recovery grants: who may repair, and how far."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from requal.contract import limits
from requal.contract.base import Answer, Counter, Name, Reason, Request, example
from requal.contract.states import Condition, GrantState, RecoveryAction
from requal.contract.tasks import Prerequisites, bound_total_of


class PinRequest(Request):
    task: Name
    revision: Counter


class HoldRequest(Request):
    task: Name
    until: Prerequisites = Field(min_length=1)


class GrantRequest(Request):
    model_config = example(
        reason="Both workers died with their node.",
        tasks=["dev", "ops"],
        actions=["redispatch"],
        holds=[{"task": "qa", "until": [{"task": "dev", "condition": "reported"}]}],
    )

    grantee: Name | None = None
    """Defaults to the requester."""
    reason: Reason
    tasks: list[Name | PinRequest] = Field(min_length=1, max_length=limits.BATCH_ITEMS)
    """Each is pinned at its present revision. Give the revision to be refused if it has moved."""
    actions: list[RecoveryAction] = Field(default=["redispatch"], min_length=1, max_length=3)
    max_uses: int | None = Field(default=None, ge=1, le=limits.GRANT_USES)
    """Defaults to one for each task."""
    ttl_seconds: int = Field(default=limits.HOUR, ge=1, le=limits.GRANT_TTL_SECONDS)
    """Counted from the approval."""
    incident_id: Name | None = None
    require_review: bool = False
    """What is recovered needs a review from then on, even if it had waived one."""
    holds: Annotated[list[HoldRequest], Field(max_length=limits.GRANT_HOLDS), bound_total_of("until")] = []

    @model_validator(mode="after")
    def _holds_each_task_once(self) -> Self:
        if len({hold.task for hold in self.holds}) < len(self.holds):
            raise ValueError("holds names a task twice; put all its conditions in one hold")
        return self


class Pin(Answer):
    task: str
    revision: int


class HoldCondition(Answer):
    task: str
    condition: Condition


class Hold(Answer):
    task: str
    until: list[HoldCondition]
    lifted_by: str | None = None


class HoldLift(Request):
    model_config = example(task="qa", reason="OPS has been cancelled.")

    task: Name | None = None
    """The held task; all of the grant's if you name none."""
    reason: Reason | None = None


class Grant(Answer):
    id: str
    state: GrantState
    grantee: str
    requested_by: str
    reason: str
    tasks: list[Pin]
    actions: list[RecoveryAction]
    max_uses: int
    uses: int
    ttl_seconds: int
    incident_id: str | None
    require_review: bool
    holds: list[Hold]
    created_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    decision_reason: str | None
    expires_at: datetime | None
    revoked_by: str | None
    revoked_at: datetime | None = None
    revocation_reason: str | None = None
