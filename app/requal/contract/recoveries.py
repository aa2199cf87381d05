"""Recoveries: spending a grant to return tasks to the inbox."""

from typing import Self

from pydantic import Field, model_validator

from requal.contract import limits
from requal.contract.base import Answer, Counter, Name, Reason, Request, example
from requal.contract.grants import Grant
from requal.contract.states import RecoveryAction

_GRANT = "grt_0198c2f4a1b27c3d9e5f60718293a4b5"


class Recovery(Request):
    model_config = example(grant_id=_GRANT, action="redispatch", expected_attempt=1)

    grant_id: Name
    action: RecoveryAction = "redispatch"
    expected_attempt: Counter
    """The attempt that you diagnosed. If another has started since, the recovery is refused."""
    assignee: Name | None = None
    """With `reassign`: who gets the task, or null for anybody."""

    @model_validator(mode="after")
    def _only_reassign_assigns(self) -> Self:
        if self.assignee is not None and self.action != "reassign":
            raise ValueError("an assignee needs the action reassign")
        return self


class RecoveryItem(Recovery):
    model_config = example(task_id="dev", grant_id=_GRANT, action="redispatch", expected_attempt=1)

    task_id: Name


class RecoveryBatch(Request):
    items: list[RecoveryItem] = Field(min_length=1, max_length=limits.BATCH_ITEMS)


class RecoveryPlanRequest(Request):
    """Recover tasks, or an incident's, under a grant made to fit; or spend a grant that you hold."""

    model_config = example(tasks=["dev", "ops"], reason="Both workers died with their node.", dry_run=True)

    tasks: list[Name] = Field(default=[], max_length=limits.BATCH_ITEMS)
    incident_id: Name | None = None
    grant_id: Name | None = None
    """Spend this grant: on `tasks` if given, else on all that it covers and that awaits it."""
    reason: Reason | None = None
    """For the new grant."""
    assignee: Name | None = None
    require_review: bool = False
    dry_run: bool = False
    expected_attempt: Counter | None = None
    """With one task: the attempt that you diagnosed. If another has started since, the task is skipped."""

    @model_validator(mode="after")
    def _says_what_and_why(self) -> Self:
        if self.tasks and self.incident_id:
            raise ValueError("give tasks or an incident_id, not both")
        if not (self.tasks or self.incident_id or self.grant_id):
            raise ValueError("give tasks, an incident_id or a grant_id")
        if self.expected_attempt is not None and len(self.tasks) != 1:
            raise ValueError("an expected_attempt needs exactly one task")
        if not (self.reason or self.grant_id or self.dry_run):
            raise ValueError("a new grant needs a reason")
        return self


class RecoveryStep(Answer):
    task_id: str
    action: RecoveryAction
    expected_attempt: int


class Skipped(Answer):
    task_id: str
    code: str
    detail: str


class RecoveryPlan(Answer):
    grant: Grant | None
    """Null after a dry run, or with nothing to do."""
    applied: bool
    """False after a dry run, and while the grant awaits an approver."""
    steps: list[RecoveryStep]
    skipped: list[Skipped]
    more: bool = False
    """The incident has more tasks to recover than one grant can cover. Call again."""
