"""Attempts: claiming a task, keeping its lease, handing it back."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from requal.contract import limits
from requal.contract.base import (
    DEFAULT,
    Answer,
    ExactValue,
    Label,
    Name,
    Progress,
    Request,
    WaitSeconds,
    example,
)
from requal.contract.operations import OperationSummary
from requal.contract.questions import Question
from requal.contract.releases import Release
from requal.contract.reports import Error, ReportSummary, Review
from requal.contract.states import AcceptanceVerdict, Ending, Outcome, ReportedOutcome, TaskState
from requal.contract.tasks import Task
from requal.contract.usage import Usage, UsageReport


class NamedClaim(Request):
    model_config = example(node="build-7")

    node: Label | None = None
    """Where the work runs. Attempts that are lost with one node make one incident."""
    session_id: Label | None = None
    """The agent runtime's own name for the run."""


class Claim(NamedClaim):
    model_config = example(queues=["default"], max_tasks=1, wait_seconds=30, node="build-7")

    queues: list[Name] = Field(default=[DEFAULT], min_length=1, max_length=limits.CLAIM_QUEUES)
    max_tasks: int = Field(default=1, ge=1, le=limits.CLAIM_TASKS)
    wait_seconds: WaitSeconds = 0


class Heartbeat(Request):
    model_config = example(progress="step 3 of 7")

    progress: Progress = None
    """Any small JSON value. Only a changed one resets the stall clock."""
    checkpoint: ExactValue = None
    """Handed to the next attempt."""
    session_id: Label | None = None
    usage: UsageReport | None = None


class HeartbeatItem(Heartbeat):
    model_config = example(attempt_id="att_0198c2f4a1b27c3d9e5f60718293a4b5", progress=3)

    attempt_id: Name


class HeartbeatBatch(Request):
    items: list[HeartbeatItem] = Field(min_length=1, max_length=limits.BATCH_ITEMS)


class Directive(Answer):
    directive: Literal["continue", "stop"]
    stale: bool
    """An upstream report that this attempt rests on no longer holds."""
    lease_expires_at: datetime
    budget_spent: str | None = None
    """Which budget, if that is why the work must stop. Its task then waits until the budget is raised."""


class Until(Request):
    """One of the three."""

    operation: Name | None = None
    question: Name | None = None
    children: bool = False
    """Until each of the task's children has ended, well or badly."""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.operation is not None) + (self.question is not None) + self.children != 1:
            raise ValueError("name either an operation or a question, or set children to true")
        return self


class Yield(Request):
    model_config = example(checkpoint={"step": 3})

    checkpoint: ExactValue = None
    until: Until | None = None
    """Keep the task in the inbox until this is decided."""
    abandoned: bool = False
    """The worker is leaving without having seen the work end. The attempt stays unconfirmed."""


class Attempt(Answer):
    id: str
    task_id: str
    number: int
    release_id: str
    claimant: str
    node: str | None
    session_id: str | None
    started_at: datetime
    heartbeat_at: datetime
    lease_expires_at: datetime
    stall_at: datetime | None
    deadline_at: datetime
    ended_at: datetime | None
    ending: Ending | None
    outcome: Outcome | None
    confirmed: bool
    """Whether its worker has said that the work ended: by a report, a yield or a confirmed stop."""
    usage: Usage | None = None


class AttemptRecord(Attempt):
    """An attempt with what allowed it and what came of it."""

    release: Release
    report: ReportSummary | None
    review: Review | None


class Upstream(Answer):
    """A bound report."""

    task: str
    report_id: str
    outcome: ReportedOutcome
    summary: str | None
    output: Any
    output_omitted: bool
    """The answer had no room for it: read `/v1/reports/{report_id}`, with the attempt token if need be."""


class Child(Answer):
    """A child that the task waited for, and how it ended. Its summary and output are in `upstream`."""

    id: str
    title: str
    state: TaskState
    acceptance: AcceptanceVerdict
    error: Error | None
    """Cut at 1,000 characters."""
    report_id: str | None
    """The bound report. A stopped child has none."""


class EarlierAttempt(Answer):
    number: int
    ending: Ending
    error: Error | None


class History(Answer):
    """What came before an attempt."""

    checkpoint: Any = None
    errors: list[EarlierAttempt] = []
    reviews: list[Review] = []
    answers: list[Question] = []
    operations: list[OperationSummary] = []
    recovery_reason: str | None = None
    """Of the grant that allowed this attempt. In a history, reasons are cut at 1,000 characters."""


class Assignment(Answer):
    workspace: str
    task: Task
    attempt: Attempt
    release: Release
    token: str = Field(repr=False)
    """Good only for this attempt's routes, and for reading its task."""
    upstream: list[Upstream]
    children: list[Child] = []
    history: History
    traceparent: str | None = None
    """If the task is traced, this attempt's span in the form of W3C Trace Context."""


class Assignments(Answer):
    assignments: list[Assignment]
