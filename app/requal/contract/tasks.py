"""Tasks: how they are described, changed and shown."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, model_validator

from requal.contract import limits
from requal.contract._derived import as_answer, as_changes, takes_null
from requal.contract.base import DEFAULT, Answer, ExactValue, Label, Name, Reason, Request, example
from requal.contract.delegations import Delegation, DelegationRequest, MaxDepth, MaxTasks
from requal.contract.deliveries import DeliveryChoice, DeliveryPlan
from requal.contract.reports import Error
from requal.contract.states import (
    AcceptanceVerdict,
    Condition,
    DeliveryVerdict,
    DependenciesVerdict,
    EligibilityVerdict,
    LivenessVerdict,
    OnStale,
    OnStall,
    Outcome,
    Permission,
    ReviewMode,
    TaskState,
)
from requal.contract.stops import Stop
from requal.contract.usage import Budget, BudgetRequest


class Prerequisite(Request):
    task: Name
    condition: Condition = "succeeded"


def _distinct(prerequisites: list[Prerequisite]) -> list[Prerequisite]:
    seen: set[str] = set()
    for prerequisite in prerequisites:
        if prerequisite.task in seen:
            raise ValueError(f"names {prerequisite.task!r} twice; keep the stricter condition")
        seen.add(prerequisite.task)
    return prerequisites


def bound_total_of(field: str) -> BeforeValidator:
    """For a list whose items have prerequisites in `field`. To validate a flood of them first would stall."""

    def check(items: Any) -> Any:
        lists = (
            item.get(field) if isinstance(item, dict) else getattr(item, field, None)
            for item in (items if isinstance(items, list) else ())
        )
        if (count := sum(len(one) for one in lists if isinstance(one, list))) > limits.BATCH_PREREQUISITES:
            raise ValueError(
                f"has {count} prerequisites in all, and the limit is {limits.BATCH_PREREQUISITES}; split it"
            )
        return items

    return BeforeValidator(check)


Prerequisites = Annotated[
    list[Prerequisite], Field(max_length=limits.PREREQUISITES), AfterValidator(_distinct)
]
Priority = Annotated[int, Field(ge=-limits.PRIORITY, le=limits.PRIORITY)]
LeaseSeconds = Annotated[int, Field(ge=1, le=limits.LEASE_SECONDS)]
ClockSeconds = Annotated[int, Field(ge=1, le=limits.DEADLINE_SECONDS)]
MaxAttempts = Annotated[int, Field(ge=1, le=limits.ATTEMPTS)]
BackoffSeconds = Annotated[int, Field(ge=0, le=limits.BACKOFF_SECONDS)]
MaxRework = Annotated[int, Field(ge=0, le=limits.REWORK)]
MaxReruns = Annotated[int, Field(ge=0, le=limits.RERUNS)]
NotBefore = Annotated[
    AwareDatetime,
    Field(strict=False, ge=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(2200, 1, 1, tzinfo=UTC)),
    AfterValidator(lambda at: at.astimezone(UTC)),
]


class ConcurrencyRequest(Request):
    """At most `limit` tasks of the workspace with this key run at once. The others wait their turn."""

    key: Label
    limit: int = Field(default=1, ge=1, le=limits.CAPACITY)


class Concurrency(Answer):
    key: str
    limit: int


class TaskSettings(Request):
    """How a task is run. A field here is in a new task, an edit, a schedule, their answers and the ledger."""

    lease_seconds: LeaseSeconds = 60
    stall_seconds: ClockSeconds | None = 900
    """How long the progress marker may stay the same; null for no stall clock."""
    deadline_seconds: ClockSeconds = 14_400
    on_stall: OnStall = "incident"
    max_attempts: MaxAttempts = 1
    backoff_seconds: BackoffSeconds = 5
    """The wait before the first retry. It doubles with each further one."""
    max_rework: MaxRework = 3
    """How many rejections send the task back. One more fails it."""
    max_yields: int = Field(default=100, ge=0, le=limits.YIELDS)
    on_stale: OnStale = "hold"
    """When a report that it was built on no longer holds: wait for a person, or run again by itself."""
    max_reruns: MaxReruns = 3
    """For a task that `judges` another, the default is at least that one's `max_rework`."""
    delegation: DelegationRequest | None = None
    """Lets its attempts create child tasks."""


if TYPE_CHECKING:
    _ChangedSettings = TaskSettings
    ShownSettings = TaskSettings
else:
    _ChangedSettings = as_changes(TaskSettings)
    ShownSettings = as_answer(TaskSettings, delegation=Delegation | None)


class TaskSpec(TaskSettings):
    model_config = example(
        id="qa",
        title="Verify the release",
        input={"build": 412},
        prerequisites=[{"task": "dev", "condition": "succeeded"}],
    )

    title: Label
    id: Name | None = None
    """Unique in the workspace; made up if you give none."""
    queue: Name = DEFAULT
    assignee: Name | None = None
    """The only principal that may claim the task."""
    priority: Priority = 0
    """Higher goes first."""
    input: ExactValue = None
    prerequisites: Prerequisites = Field(default_factory=list)
    permission: Permission | None = None
    """Frozen at creation. Defaults to `workspace-write`, and is never above the creator's."""
    review: ReviewMode = "required"
    continuity_key: Label | None = None
    """Held by one task of the workspace at a time, until it is done, failed or stopped."""
    delivery: DeliveryChoice | None = None
    """How its result is to reach someone. With none, its delivery reads `not_required`."""
    budget: BudgetRequest | None = None
    """For all its attempts and descendants together."""
    concurrency: ConcurrencyRequest | None = None
    not_before: NotBefore | None = None
    """It is not dispatched before this time."""
    judges: Name | None = None
    """A prerequisite whose bound report this task's attempt may accept or reject. For reviewers to set."""

    @model_validator(mode="after")
    def _judges_a_prerequisite(self) -> Self:
        if self.judges and all(wanted.task != self.judges for wanted in self.prerequisites):
            raise ValueError(f"judges {self.judges!r}, so list that among its prerequisites")
        return self


class TaskBatch(Request):
    tasks: Annotated[
        list[TaskSpec], Field(min_length=1, max_length=limits.BATCH_ITEMS), bound_total_of("prerequisites")
    ]
    """Created all or none. They may name each other as prerequisites, in any order."""


class TaskEdit(_ChangedSettings):
    """Only the fields that are given change."""

    model_config = example(priority=10)

    title: Label | None = None
    queue: Name | None = None
    assignee: Name | None = None
    priority: Priority | None = None
    input: ExactValue = None
    prerequisites: Prerequisites | None = None
    """Replaces the task's own prerequisites. Holds stay."""
    concurrency: ConcurrencyRequest | None = None
    not_before: NotBefore | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give at least one field to change")
        for field in self.model_fields_set - {"assignee", "input"}:
            if getattr(self, field) is None and not takes_null(TaskSpec, field):
                raise ValueError(f"{field} cannot be null")
        return self


class TaskLimits(Request):
    """Higher limits for a task in any state. Only those that are given change."""

    model_config = example(max_rework=6)

    max_rework: MaxRework | None = None
    """A task that failed for want of rework goes back to the inbox. Its judges get as many more reruns."""
    max_reruns: MaxReruns | None = None
    max_tasks: MaxTasks | None = None
    """Of its delegation, as is `max_depth`."""
    max_depth: MaxDepth | None = None
    reason: Reason | None = None

    @model_validator(mode="after")
    def _raises_something(self) -> Self:
        if not self.model_dump(exclude_none=True, exclude={"reason"}):
            raise ValueError("give at least one limit to raise")
        return self


class TaskFilter(Request):
    model_config = {"strict": False}  # these arrive as text, in a query string

    state: list[TaskState] = Field(default=[], max_length=8)
    queue: Name | None = None
    assignee: Name | None = None
    schedule: Name | None = None
    parent: Name | None = None
    attention: bool | None = None
    search: Label | None = None
    """Part of the id or the title, in any case."""
    order: Literal["newest", "oldest"] = "newest"


class TaskPrerequisite(Answer):
    task: str
    condition: Condition
    grant_id: str | None
    """Set for a hold: the grant in whose name it stands."""
    after_attempt: int
    """Only the report of a later attempt counts."""


class TaskHeader(Answer):
    id: str
    title: str
    state: TaskState
    revision: int
    attempt: int
    """The latest attempt's number; 0 before the first."""
    attempt_id: str | None
    queue: str
    assignee: str | None
    priority: int
    permission: Permission
    review: ReviewMode
    continuity_key: str | None
    schedule: str | None = None
    """The schedule of which it is a run."""
    parent: str | None = None
    """The task whose attempt created it."""
    children: int = 0
    open_children: int = 0
    """Those that have not ended."""
    stale: bool
    outcome: Outcome | None
    """The latest attempt's."""
    error: Error | None
    report_id: str | None
    """The current report. Any return to the inbox supersedes it."""
    stop: Stop | None
    created_by: str
    created_at: datetime
    updated_at: datetime


class Task(TaskHeader, ShownSettings):
    input: Any = None
    prerequisites: list[TaskPrerequisite] = []
    delivery: DeliveryPlan | None = None
    budget: Budget | None = None
    concurrency: Concurrency | None = None
    not_before: datetime | None = None
    """The time that its creator set; or after an attempt, when the next is due."""
    judges: str | None = None
    reruns: int = 0
    descendants: int = 0
    """What counts against its delegation's `max_tasks`."""


class Tasks(Answer):
    tasks: list[Task]


class Verdicts(Answer):
    liveness: LivenessVerdict
    eligibility: EligibilityVerdict
    dependencies: DependenciesVerdict
    delivery: DeliveryVerdict
    acceptance: AcceptanceVerdict


class TaskSummary(TaskHeader):
    """A task in a list: its verdicts, and not its input."""

    attention: bool
    verdicts: Verdicts
