"""The five facts about a task, each with its evidence. None signs for another."""

from datetime import datetime
from typing import Any, Literal

from requal.contract.base import Answer
from requal.contract.deliveries import DeliveryPlan, DeliveryRecord
from requal.contract.releases import Authority, Binding
from requal.contract.reports import Error
from requal.contract.states import (
    AcceptanceVerdict,
    DeliveryVerdict,
    DependenciesVerdict,
    EligibilityVerdict,
    Ending,
    LivenessVerdict,
    Outcome,
    TaskState,
)
from requal.contract.stops import Stop
from requal.contract.tasks import TaskPrerequisite
from requal.contract.usage import Budget, Usage

ClearedBy = Literal["admin", "approver", "coordinator", "reviewer", "worker", "time", "nobody"]


class Blocker(Answer):
    code: str
    detail: str
    cleared_by: ClearedBy
    subject: str | None = None
    """The id of the upstream task, operation, question, queue, grant or principal that it is about."""


class Liveness(Answer):
    verdict: LivenessVerdict
    detail: str
    attempt_id: str | None = None
    claimant: str | None = None
    node: str | None = None
    ending: Ending | None = None
    heartbeat_at: datetime | None = None
    lease_expires_at: datetime | None = None
    progress: Any = None
    progress_at: datetime | None = None
    stall_at: datetime | None = None
    deadline_at: datetime | None = None
    waiting_on: list[str] = []
    """Operations and questions that a person has yet to decide."""


class Eligibility(Answer):
    verdict: EligibilityVerdict
    authority: Authority
    """What the next dispatch, or the present one, rests on."""
    blockers: list[Blocker]
    """All but prerequisites, which are the dependencies' to answer for."""


class PrerequisiteStatus(TaskPrerequisite):
    verdict: DependenciesVerdict
    detail: str
    upstream_state: TaskState
    bound: Binding | None
    """What the task's present release bound."""


class Dependencies(Answer):
    verdict: DependenciesVerdict
    prerequisites: list[PrerequisiteStatus]


class Delivery(Answer):
    verdict: DeliveryVerdict
    detail: str
    plan: DeliveryPlan | None = None
    record: DeliveryRecord | None = None
    """The delivery of its current result, once it has one."""


class Acceptance(Answer):
    verdict: AcceptanceVerdict
    detail: str
    report_id: str | None = None
    review_id: str | None = None
    reviewer: str | None = None


class Status(Answer):
    """All that is known of a task, from one snapshot."""

    id: str
    title: str
    state: TaskState
    revision: int
    attempt: int
    external: bool = False
    """It is a run that an outside cron started. No retry or recovery repeats it."""
    parent: str | None = None
    open_children: int = 0
    """Until they have ended, it is neither accepted, waived nor stopped."""
    reruns_left: int | None = None
    """How often it may still run again by itself when it is stale; null unless `on_stale` is `rerun`."""
    as_of: datetime
    """The database's clock."""
    liveness: Liveness
    eligibility: Eligibility
    dependencies: Dependencies
    delivery: Delivery
    acceptance: Acceptance
    outcome: Outcome | None
    error: Error | None
    stop: Stop | None
    usage: Usage = Usage()
    """Of all its attempts."""
    tree_usage: Usage = Usage()
    """With that of its descendants: what its budget is measured against."""
    budget: Budget | None = None
    attention: bool
    """Something is wrong, and no retry, rework or rerun will mend it. To dismiss a failure, stop the task."""
    attention_reasons: list[str]
    blockers: list[Blocker]
    """All that stands between the task and a dispatch."""
