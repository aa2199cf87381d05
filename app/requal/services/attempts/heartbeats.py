"""Renewing leases. A heartbeat locks only its attempt, and writes no event."""

from collections.abc import Sequence
from typing import Any

from requal.contract.attempts import Directive, Heartbeat
from requal.contract.errors import Refused, not_found
from requal.services.attempts import fencing
from requal.services.runtime.work import Item, Work, answer_each
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK
from requal.store.queries import attempts as store
from requal.store.tables.attempts import AttemptRow


async def beat(work: Work, items: Sequence[Item[Heartbeat]]) -> list[Directive | Refused]:
    attempts = await work.db.by_id(AttemptRow, [item.id for item in items], LOCK)
    tasks = await store.task_states(work.db, {attempt.task_id for attempt in attempts.values()})
    checkpoints: dict[str, Any] = {}

    def renew(item: Item[Heartbeat]) -> Directive:
        if (attempt := attempts.get(item.id)) is None:
            raise not_found("attempt", item.id)
        item.caller.require_own(attempt.id, attempt.claimant)
        if refused := fencing.lease_lost(work, attempt):
            raise refused
        _renew(work, attempt, item.body)
        if item.body.checkpoint is not None:
            checkpoints[attempt.id] = item.body.checkpoint
        state, stale = tasks[attempt.task_id]
        return Directive(
            directive="stop" if state == "stopping" else "continue",
            stale=stale,
            lease_expires_at=attempt.lease_expires_at,
        )

    directives = answer_each(items, renew)
    # Only the last of each, since a statement writes a row once.
    for attempt_id, checkpoint in checkpoints.items():
        lifecycle.keep_checkpoint(work, attempts[attempt_id], checkpoint)
    return directives


def restart_stall_clock(work: Work, attempt: AttemptRow) -> None:
    attempt.stall_at = work.after(attempt.stall_seconds) if attempt.stall_seconds else None
    attempt.stall_noted = False


def _renew(work: Work, attempt: AttemptRow, heartbeat: Heartbeat) -> None:
    attempt.heartbeat_at = work.now
    attempt.lease_expires_at = max(attempt.lease_expires_at, work.after(attempt.lease_seconds))
    attempt.session_id = heartbeat.session_id or attempt.session_id
    if heartbeat.progress is not None and heartbeat.progress != attempt.progress:
        attempt.progress, attempt.progress_at = heartbeat.progress, work.now
        restart_stall_clock(work, attempt)
    work.db.save(attempt)
    work.saw(attempt.claimant, attempt.node, attempt.queue)
