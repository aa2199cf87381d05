"""Whether a task is in a legal, unique, authorised state to dispatch. The gate and `/status` ask here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from requal.contract.facts import Blocker, ClearedBy
from requal.contract.states import TaskState
from requal.rules.blockers import Code, blocked


class TaskFacts(Protocol):
    state: TaskState
    queue: str
    assignee: str | None
    revision: int
    authority_revision: int | None
    attempt: int
    external: bool
    schedule: str | None
    not_before: datetime | None
    ending_due_at: datetime | None
    until_operation: str | None
    until_question: str | None


@dataclass(frozen=True, slots=True)
class Circumstances:
    """What bears on a task's eligibility from outside its own row."""

    access_holds: bool
    unknown_operations: Sequence[str]
    queue_paused: bool
    dispatch_paused: bool
    at_capacity: bool


_NOT_IN_INBOX: dict[TaskState, tuple[Code, ClearedBy, str]] = {
    "active": ("already_active", "worker", "An attempt holds it, until that ends or is recovered."),
    "review": ("awaiting_review", "reviewer", "Its report awaits a review."),
    "done": ("task_done", "coordinator", "It is done. Only a grant to reopen it runs it again."),
    "failed": ("needs_recovery", "coordinator", "It has failed. Recover it under a grant."),
    "interrupted": ("needs_recovery", "coordinator", "It was interrupted. Recover it under a grant."),
    "stopping": ("task_stopping", "nobody", "It is being stopped, and will not run again."),
    "stopped": ("task_stopped", "nobody", "It was stopped, which is final."),
}

ONLY_ITS_CRON = (
    "An outside cron started it, so no worker can repeat it. Run that command again, or await its next slot."
)

# Blockers that waiting for a worker will not clear, and that nobody is otherwise told of.
NEEDING_ATTENTION = frozenset({"access_revoked", "revision_changed", "operation_unknown", "budget_spent"})


def blockers(task: TaskFacts, around: Circumstances, now: datetime) -> list[Blocker]:
    advice = "Resolve it, and the task goes on by itself." if task.state == "inbox" else "Resolve it."
    unknown = [
        blocked("operation_unknown", "approver", f"Operation {id_} may have been applied. {advice}", id_)
        for id_ in around.unknown_operations
    ]
    if task.external and task.state in ("failed", "interrupted"):
        return [blocked("external_run", "nobody", ONLY_ITS_CRON, task.schedule), *unknown]
    if task.state != "inbox":
        return [blocked(*_NOT_IN_INBOX[task.state]), *unknown]
    return [*_authority(task, around), *unknown, *_waits(task, now), *_room(task, around)]


def claimant_blockers(task: TaskFacts, claimant: str, *, by_name: bool) -> list[Blocker]:
    if task.external and not by_name:
        return [blocked("external_run", "nobody", ONLY_ITS_CRON, task.schedule)]
    if task.assignee in (None, claimant):
        return []
    detail = f"It is assigned to {task.assignee}, not to {claimant}. Reassign it under a grant."
    return [blocked("assigned_elsewhere", "coordinator", detail, task.assignee)]


def _authority(task: TaskFacts, around: Circumstances) -> Iterator[Blocker]:
    if not around.access_holds:
        detail = "The access behind it was revoked or lowered. Recover it, on the recoverer's access."
        yield blocked("access_revoked", "coordinator", detail)
    if task.authority_revision not in (None, task.revision):
        detail = f"Revision {task.authority_revision} was recovered, but it is now at {task.revision}."
        yield blocked("revision_changed", "coordinator", f"{detail} Recover it under a new grant.")


def _waits(task: TaskFacts, now: datetime) -> Iterator[Blocker]:
    if id_ := task.until_operation:
        yield blocked("awaiting_approval", "approver", f"It yielded until operation {id_} is decided.", id_)
    if id_ := task.until_question:
        yield blocked("awaiting_answer", "approver", f"It yielded until question {id_} is answered.", id_)
    if task.ending_due_at and task.ending_due_at > now:
        yield blocked(
            "attempt_ending",
            "time",
            f"The work of attempt {task.attempt} may still be running. It waits until its worker says that "
            f"the work has ended, or until {task.ending_due_at:%Y-%m-%d %H:%M:%S} UTC.",
        )
    if task.not_before and task.not_before > now:
        detail = f"{'Its retry' if task.attempt else 'It'} is due at {task.not_before:%Y-%m-%d %H:%M:%S} UTC."
        yield blocked("backoff" if task.attempt else "not_before", "time", detail)


def _room(task: TaskFacts, around: Circumstances) -> Iterator[Blocker]:
    if around.dispatch_paused:
        yield blocked("dispatch_paused", "admin", "Dispatch is paused after a restore.")
    if around.queue_paused:
        yield blocked("queue_paused", "coordinator", f"Queue {task.queue} is paused.", task.queue)
    if around.at_capacity:
        yield blocked("at_capacity", "worker", "The workspace is at its capacity, until running work ends.")
