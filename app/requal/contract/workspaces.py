"""Workspaces, their queues, and the pause that follows a restore."""

from datetime import datetime

from pydantic import AwareDatetime, Field

from requal.contract import limits
from requal.contract.base import Answer, Reason, Request, example
from requal.contract.usage import Budget, BudgetRequest, Usage


class WorkspaceSettings(Request):
    model_config = example(capacity=20)

    capacity: int | None = Field(default=None, ge=0, le=limits.CAPACITY)
    """How many tasks may be running or stopping at once; null for any number."""
    budget: BudgetRequest | None = None
    """For each day, in UTC. Left out, it stays as it is; given alone, it leaves the capacity as it is."""


class Workspace(Answer):
    name: str
    capacity: int | None
    occupied: int
    """Tasks that are running or stopping."""
    budget: Budget | None = None
    usage_today: Usage = Usage()


class Explanation(Request):
    model_config = example(reason="The staging cluster is being rebuilt.")

    reason: Reason | None = None


class Resumption(Explanation):
    paused_at: AwareDatetime | None = Field(default=None, strict=False)
    """The `at` of the pause that you read. A later pause is not ended."""


class Pause(Answer):
    by: str
    at: datetime
    reason: str | None


class RateRequest(Request):
    """At most `max` dispatches in any `per_seconds`."""

    max: int = Field(ge=1, le=limits.RATE)
    per_seconds: int = Field(ge=1, le=limits.RATE_SECONDS)


class Rate(Answer):
    max: int
    per_seconds: int


class QueueSettings(Request):
    """All of a queue's limits. One that is left out is removed."""

    model_config = example(capacity=5, rate={"max": 60, "per_seconds": 60}, budget={"cost_usd": 200})

    capacity: int | None = Field(default=None, ge=0, le=limits.CAPACITY)
    """How many of its tasks may be running or stopping at once."""
    rate: RateRequest | None = None
    budget: BudgetRequest | None = None
    """For each day, in UTC."""


class QueueLimits(Answer):
    capacity: int | None = None
    rate: Rate | None = None
    budget: Budget | None = None


class Queue(QueueLimits):
    name: str
    paused: Pause | None
    waiting: int
    """Tasks in the inbox, blocked ones included."""
    running: int
    usage_today: Usage = Usage()


class Restoration(Answer):
    paused: Pause | None
    """While it is set, nothing is dispatched and no operation begins, in any workspace."""
    attempts_ended: int = 0
    operations_marked_unknown: int = 0
