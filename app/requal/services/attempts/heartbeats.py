"""Renewing leases. A heartbeat locks only its attempt and the sums of usage, and never waits for a task."""

from collections.abc import Sequence
from typing import Any

from requal.contract import limits
from requal.contract.attempts import Directive, Heartbeat
from requal.contract.errors import Refused, not_found
from requal.rules import liveness
from requal.rules.budgets import Spent
from requal.services.attempts import fencing
from requal.services.limits import budgets, usage
from requal.services.runtime.work import Item, Work, answer_each
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK
from requal.store.queries import attempts as store
from requal.store.queries.attempts import TaskBrief
from requal.store.tables.attempts import AttemptRow


async def beat(work: Work, items: Sequence[Item[Heartbeat]]) -> list[Directive | Refused]:
    attempts = await work.db.by_id(AttemptRow, [item.id for item in items], LOCK)
    tasks = await store.task_briefs(work.db, {attempt.task_id for attempt in attempts.values()})
    checkpoints: dict[str, Any] = {}

    def renew(item: Item[Heartbeat]) -> AttemptRow:
        if (attempt := attempts.get(item.id)) is None:
            raise not_found("attempt", item.id)
        item.caller.require_own(attempt.id, attempt.claimant)
        fell = usage.take(work, attempt, item.body.usage)
        if refused := fencing.lease_lost(work, attempt):
            raise refused
        _renew(work, attempt, item.body)
        if item.body.checkpoint is not None:
            checkpoints[attempt.id] = item.body.checkpoint
        # Only now, so that a wrong figure costs neither the lease nor the news of a stop.
        if fell and not attempt.over_budget and tasks[attempt.task_id].state != "stopping":
            raise fell
        return attempt

    renewed = answer_each(items, renew)
    # Only the last of each, since a statement writes a row once.
    for attempt_id, checkpoint in checkpoints.items():
        lifecycle.keep_checkpoint(work, attempts[attempt_id], checkpoint)
    heard = [*await usage.add_up(work), *(one for one in renewed if isinstance(one, AttemptRow))]
    spent = await budgets.spent(work, [task for task in tasks.values() if task.state != "stopping"])
    for attempt in heard:
        if reached := spent.get(attempt.task_id):
            _tell_to_end(work, attempt, reached)
    return [
        one if isinstance(one, Refused) else _directive(one, tasks[one.task_id], spent.get(one.task_id))
        for one in renewed
    ]


def restart_stall_clock(work: Work, attempt: AttemptRow) -> None:
    attempt.stall_at = work.after(attempt.stall_seconds) if attempt.stall_seconds else None
    attempt.stall_noted = False


def _renew(work: Work, attempt: AttemptRow, heartbeat: Heartbeat) -> None:
    attempt.heartbeat_at = work.now
    if not attempt.over_budget:
        attempt.lease_expires_at = max(attempt.lease_expires_at, work.after(attempt.lease_seconds))
    attempt.session_id = heartbeat.session_id or attempt.session_id
    if heartbeat.progress is not None and heartbeat.progress != attempt.progress:
        attempt.progress, attempt.progress_at = heartbeat.progress, work.now
        restart_stall_clock(work, attempt)
    work.db.save(attempt)
    work.saw(attempt.claimant, attempt.node, attempt.queue)


def _tell_to_end(work: Work, attempt: AttemptRow, reached: list[Spent]) -> None:
    """It gets one last lease to end in, so that a worker which does not listen is fenced all the same."""
    if not attempt.over_budget and liveness.ending(attempt, work.now) is None:
        attempt.lease_expires_at = work.after(limits.WIND_DOWN_SECONDS)
    budgets.mark_over_budget(work, attempt, reached)


def _directive(attempt: AttemptRow, task: TaskBrief, reached: list[Spent] | None) -> Directive:
    return Directive(
        directive="stop" if task.state == "stopping" or attempt.over_budget else "continue",
        stale=task.stale,
        lease_expires_at=attempt.lease_expires_at,
        budget_spent=reached[0].detail if reached else None,
    )
