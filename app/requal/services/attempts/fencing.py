"""Every write names its attempt, and an attempt that has ended is refused."""

from collections.abc import Iterable
from typing import NamedTuple

from requal.contract.errors import Refused, not_found, refusal
from requal.contract.states import Ending
from requal.rules import liveness
from requal.rules.operations import quote
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK, Lock
from requal.store.queries import attempts as attempt_store
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.tasks import TaskRow

_HOW_IT_ENDED: dict[Ending, str] = {
    "reported": "has reported",
    "yielded": "has yielded",
    "lost": "let its lease lapse",
    "deadline": "ran past its deadline",
    "stalled": "was interrupted for stalling",
    "recovered": "was ended by a recovery",
    "stopped": "was stopped",
    "restored": "was ended after a restore",
}


class Held(NamedTuple):
    task: TaskRow
    attempt: AttemptRow


async def lock(work: Work, attempt_ids: Iterable[str], how: Lock = LOCK) -> dict[str, Held]:
    """Tasks first, then attempts: the order that every use case keeps."""
    pairs = await attempt_store.lock_with_tasks(work.db, list(attempt_ids), how)
    return {attempt.id: Held(task, attempt) for task, attempt in pairs}


async def lock_latest(work: Work, owners: Iterable[TaskRow]) -> dict[str, AttemptRow]:
    """By task id, the latest attempt of each locked task that has one."""
    attempts = await work.db.by_id(AttemptRow, [task.attempt_id for task in owners if task.attempt_id], LOCK)
    return {attempt.task_id: attempt for attempt in attempts.values()}


def own(held: dict[str, Held], caller: Caller, attempt_id: str) -> Held:
    if attempt_id not in held:
        raise not_found("attempt", attempt_id)
    caller.require_own(attempt_id, held[attempt_id].attempt.claimant)
    return held[attempt_id]


async def lock_own(work: Work, caller: Caller, attempt_id: str) -> Held:
    return own(await lock(work, [attempt_id]), caller, attempt_id)


def lease_lost(work: Work, attempt: AttemptRow) -> Refused | None:
    if (ending := liveness.ending(attempt, work.now)) is None:
        return None
    detail = f"Attempt {attempt.id} {_HOW_IT_ENDED[ending]}. Stop working on its task."
    return refusal("lease_lost", detail, ending=ending)


def barrier(work: Work, held: Held) -> Refused | None:
    """What keeps this attempt from doing anything new."""
    if held.task.state == "stopping" and held.attempt.ending is None:
        confirm = f"/v1/attempts/{held.attempt.id}/stopped"
        why = quote(held.task.stop.reason if held.task.stop else None)
        return refusal(
            "task_stopping", f"Task {held.task.id!r} is stopping. End the work, then post {confirm}.{why}"
        )
    return lease_lost(work, held.attempt)


def require_working(work: Work, held: Held) -> None:
    if refused := barrier(work, held):
        raise refused
