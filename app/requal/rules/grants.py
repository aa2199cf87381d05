"""What a grant allows."""

from datetime import datetime
from typing import NamedTuple, Protocol

from requal.contract.errors import refusal
from requal.contract.grants import Pin, Scope
from requal.contract.states import AcceptanceVerdict, AutomaticKind, GrantState, RecoveryAction

# Unless a standing grant gives its own.
STANDING_USES = 100
STANDING_USES_PER_TASK = 3


class GrantFacts(Protocol):
    id: str
    state: GrantState
    grantee: str
    tasks: list[Pin]
    scope: Scope | None
    actions: list[RecoveryAction]
    max_uses_per_task: int | None
    automatic: list[AutomaticKind]
    decided_at: datetime | None
    expires_at: datetime | None
    suspended_at: datetime | None


class TaskFacts(Protocol):
    id: str
    queue: str
    schedule: str | None
    revision: int
    acceptance: AcceptanceVerdict
    unsettled: int


class Trouble(NamedTuple):
    """The incident that struck a task's latest attempt."""

    kind: str
    at: datetime


def state_at(grant: GrantFacts, now: datetime) -> GrantState:
    """The grant's state, whether or not a sweep has recorded its expiry."""
    if grant.state == "effective" and grant.expires_at is not None and grant.expires_at <= now:
        return "expired"
    return grant.state


def check_spendable(grant: GrantFacts, spender: str, now: datetime) -> None:
    if grant.grantee != spender:
        raise refusal("grant_scope", f"Grant {grant.id} is {grant.grantee}'s. Request one of your own.")
    if (state := state_at(grant, now)) != "effective":
        advice = "Wait for an approver." if state == "pending" else "Request a new one."
        raise refusal("grant_not_effective", f"Grant {grant.id} is {state}. {advice}")


def covers(scope: Scope, task: TaskFacts) -> bool:
    return task.queue in scope.queues or task.schedule in scope.schedules


def describe(scope: Scope) -> str:
    names = [*(f"queue {name}" for name in scope.queues), *(f"schedule {name}" for name in scope.schedules)]
    return ", ".join(names)


def check_scope(grant: GrantFacts, task: TaskFacts, action: RecoveryAction, uses_on_task: int) -> None:
    pinned = next((pin.revision for pin in grant.tasks if pin.task == task.id), None)
    if not (covers(grant.scope, task) if grant.scope else pinned):
        beyond = f"does not cover task {task.id!r}"
    elif action not in grant.actions:
        beyond = f"allows {', '.join(grant.actions)}, not {action}"
    elif pinned not in (None, task.revision):
        beyond = f"covers revision {pinned} of {task.id!r}, which is now at {task.revision}"
    elif uses_on_task == grant.max_uses_per_task:
        beyond = f"has reached its max_uses_per_task of {uses_on_task} on {task.id!r}"
    else:
        return
    raise refusal("grant_scope", f"Grant {grant.id} {beyond}. Request one that fits.")


def why_not_automatic(
    grant: GrantFacts, task: TaskFacts, trouble: Trouble | None, uses_on_task: int
) -> str | None:
    """What keeps Requal from spending this standing grant on a task that it covers, as a sentence's end."""
    if uses_on_task == grant.max_uses_per_task:
        return f"has reached its max_uses_per_task of {uses_on_task} on it"
    if trouble is None or trouble.kind not in grant.automatic:
        return f"covers it, and {grant.grantee} can spend it"
    if task.acceptance == "rejected":
        return f"never overrules a reviewer by itself, though {grant.grantee} can spend it"
    if grant.decided_at is None or trouble.at < grant.decided_at:
        return f"was approved only after this happened, though {grant.grantee} can spend it"
    if grant.suspended_at:
        return "has suspended itself, until an approver resumes it"
    if task.unsettled:
        return "will recover it once its operations are settled"
    return None
