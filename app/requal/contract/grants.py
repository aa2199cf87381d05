"""Recovery grants: who may repair, and how far."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from requal.contract import limits
from requal.contract.base import Answer, Counter, Name, Reason, Request, example
from requal.contract.states import AutomaticKind, Condition, GrantState, RecoveryAction
from requal.contract.tasks import BackoffSeconds, Prerequisites, bound_total_of


class PinRequest(Request):
    task: Name
    revision: Counter


class HoldRequest(Request):
    task: Name
    until: Prerequisites = Field(min_length=1)


class ScopeRequest(Request):
    """Covers each task that is in one of the queues, or is a run of one of the schedules."""

    queues: list[Name] = Field(default=[], max_length=limits.GRANT_SCOPE)
    schedules: list[Name] = Field(default=[], max_length=limits.GRANT_SCOPE)

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.queues or self.schedules):
            raise ValueError("name at least one queue or schedule")
        return self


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
    tasks: list[Name | PinRequest] = Field(default=[], max_length=limits.BATCH_ITEMS)
    """Each is pinned at its present revision. Give the revision to be refused if it has moved."""
    scope: ScopeRequest | None = None
    """In place of `tasks`: a standing grant, which also covers tasks that do not exist yet."""
    actions: list[RecoveryAction] = Field(default=["redispatch"], min_length=1, max_length=3)
    max_uses: int | None = Field(default=None, ge=1, le=limits.GRANT_USES)
    """Defaults to one for each task, or to 100 for a standing grant."""
    max_uses_per_task: int | None = Field(default=None, ge=1, le=limits.GRANT_USES)
    """Defaults to 3 for a standing grant."""
    automatic: list[AutomaticKind] = Field(default=[], max_length=4)
    """Requal itself spends this standing grant on a task that one of these kinds of incident strikes."""
    backoff_seconds: BackoffSeconds = 5
    """How long a task waits after its first automatic recovery. It doubles with each further one."""
    suspend_after: int = Field(default=5, ge=1, le=limits.GRANT_USES)
    """After this many recoveries in a row have failed, Requal spends it no more until it is resumed."""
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

    @model_validator(mode="after")
    def _is_pinned_or_standing(self) -> Self:
        if bool(self.tasks) == bool(self.scope):
            raise ValueError("give either tasks or a scope")
        if self.scope and self.holds:
            raise ValueError("holds need tasks, not a scope")
        if self.automatic and not (self.scope and "redispatch" in self.actions):
            raise ValueError("automatic needs a scope, and the action redispatch")
        return self


class Scope(Answer):
    queues: list[str]
    schedules: list[str]


class Pin(Answer):
    task: str
    revision: int
    """The grant's own reopening moves it on. Any other change to the task voids the pin."""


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


class GrantFilter(Request):
    state: GrantState | None = None
    grantee: Name | None = None
    incident_id: Name | None = None
    task_id: Name | None = None
    """A task that it names."""
    standing: bool | None = None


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
    scope: Scope | None = None
    max_uses_per_task: int | None = None
    automatic: list[AutomaticKind] = []
    backoff_seconds: int = 5
    suspend_after: int = 5
    failures: int = 0
    """How many of its latest recoveries have failed in a row."""
    suspended_at: datetime | None = None
    """Since when Requal has not spent it by itself. Its grantee still can."""
