"""Schedules, which create tasks or expect runs from an outside cron, and the slots that fall due."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from requal.contract import limits
from requal.contract.attempts import Assignment, NamedClaim
from requal.contract.base import DEFAULT, Answer, ExactValue, Label, Name, Request, example
from requal.contract.deliveries import DeliveryChoice, DeliveryPlan
from requal.contract.states import Overlap, Permission, ReviewMode, ScheduleKind, SlotState
from requal.contract.tasks import (
    ClockSeconds,
    Concurrency,
    ConcurrencyRequest,
    LeaseSeconds,
    Priority,
    ShownSettings,
    TaskSettings,
)
from requal.contract.usage import Budget, BudgetRequest
from requal.contract.workspaces import Pause

GraceSeconds = Annotated[int, Field(ge=1, le=limits.DAY)]

# The queue of the runs that a worker declares for itself.
DECLARED_QUEUE = "cron"


class RunSpec(TaskSettings):
    """The task that each run is."""

    title: Label | None = None
    """Defaults to the schedule's name."""
    queue: Name = DEFAULT
    assignee: Name | None = None
    """The only principal that may claim a run, or start an expected one."""
    priority: Priority = 0
    input: ExactValue = None
    permission: Permission | None = None
    review: ReviewMode = "waived"
    stall_seconds: ClockSeconds | None = None
    deadline_seconds: ClockSeconds = 1800
    budget: BudgetRequest | None = None
    """For each run."""
    concurrency: ConcurrencyRequest | None = None


class _Timing(Request):
    timezone: Label = "UTC"
    """The IANA zone in which `cron` is read."""
    grace_seconds: GraceSeconds = 300
    """How late a slot's run may start. After that the slot is missed."""
    overlap: Overlap = "skip"
    """What a slot does while an earlier run is still going."""
    delivery: DeliveryChoice


class ScheduleRequest(_Timing):
    model_config = example(cron="30 2 * * *", timezone="Europe/Berlin", delivery={"channel": "ops"})

    kind: ScheduleKind = "create"
    cron: Label | None = None
    """Five fields, as in a crontab, or a word such as `@daily`."""
    every_seconds: int | None = Field(default=None, ge=1, le=limits.INTERVAL_SECONDS)
    """Slots fall on the multiples of this in Unix time."""
    task: RunSpec = Field(default_factory=RunSpec)

    @model_validator(mode="before")
    @classmethod
    def _takes_what_was_read(cls, given: Any) -> Any:
        """Only in a whole answer is its state passed over: a lone `paused` must not seem to have worked."""
        if not (isinstance(given, dict) and {"name", "set_by", "set_at"} <= given.keys()):
            return given
        state = Schedule.model_fields.keys() - cls.model_fields.keys()
        return {name: value for name, value in given.items() if name not in state}

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if (self.cron is None) == (self.every_seconds is None):
            raise ValueError("give either cron or every_seconds")
        return self


class Declaration(_Timing):
    """As much of an expecting schedule as a worker may decide for itself."""

    cron: Label
    title: Label | None = None
    lease_seconds: LeaseSeconds = 60
    deadline_seconds: ClockSeconds = 1800


class RunRequest(NamedClaim):
    model_config = example(node="db-1", declare={"cron": "0 * * * *", "delivery": {"mode": "not_required"}})

    declare: Declaration | None = None
    """Creates the schedule, or updates one that this worker declared. A coordinator's keeps its own terms."""


class RunTerms(ShownSettings):
    title: str
    queue: str
    assignee: str | None
    priority: int
    input: Any
    permission: Permission
    review: ReviewMode
    budget: Budget | None = None
    concurrency: Concurrency | None = None


class Schedule(Answer):
    name: str
    kind: ScheduleKind
    cron: str | None
    every_seconds: int | None
    timezone: str
    grace_seconds: int
    overlap: Overlap
    delivery: DeliveryPlan
    task: RunTerms
    declared: bool
    """A worker declared it for itself, and its runs rest on that worker's access."""
    paused: Pause | None
    next_slot_at: datetime | None
    """The earliest slot that has no row yet; null while it is paused, and for `@reboot`."""
    last_slot_at: datetime | None
    last_slot_state: SlotState | None
    set_by: str
    set_at: datetime
    ping_url: str | None = Field(default=None, repr=False)
    """Of an `expect` schedule. Only a coordinator gets it, on reading, setting or rotating."""


class Slot(Answer):
    schedule: str
    due_at: datetime
    state: SlotState
    task_id: str | None
    """Its run; for a skipped slot, the earlier run that was still going."""
    detail: str | None
    """Why it has no run."""
    recorded_at: datetime


class RunStart(Answer):
    assignment: Assignment | None
    """Null if it was skipped for overlap: do not run."""
    slot: Slot | None
    """Null for a run outside any slot."""
    schedule: Schedule
    replaced_cron: str | None = None
    """The expression that this declaration replaced. If another line still has it, nobody watches that."""
