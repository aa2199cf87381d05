"""The grants that Requal spends by itself.

It does so in the transaction that finds the trouble, as it does a retry, so nothing downstream takes the
task for finished. The backoff, and an attempt that is still ending, are then the gate's to wait for.
"""

from dataclasses import replace
from typing import get_args

from requal.contract import limits
from requal.contract.errors import Refused, refusal
from requal.contract.grants import Grant
from requal.contract.states import AutomaticKind
from requal.contract.workspaces import Explanation
from requal.rules import grants as rules
from requal.rules import permissions, retries
from requal.rules.grants import Trouble
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.services.recovery import grants, recoveries
from requal.services.recovery.recoveries import LockedTasks
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import grants as store
from requal.store.queries import principals
from requal.store.tables.grants import GrantRow
from requal.store.tables.tasks import TaskRow

_NEEDS_RECOVERY = ("failed", "interrupted")
_KINDS = get_args(AutomaticKind)
_COULD_NOT = (
    "could not recover it: its grantee's access fell short, dispatch was paused after a restore, "
    "or another task had its continuity key"
)


async def follow(work: Work) -> None:
    """Reads nothing unless an attempt has ended badly, or under a grant."""
    struck = _struck(work)
    proved = [
        task for task, _, _ in work.reported if task.authority_kind == "grant" and task.outcome == "succeeded"
    ]
    settled = {
        task.id: task
        for task, kind, _ in work.events
        if isinstance(task, TaskRow) and kind.startswith("operation.")
        if task.state in _NEEDS_RECOVERY and not task.unsettled
    }
    tasks = [*(task for task, _ in struck), *proved, *settled.values()]
    found = await store.standing(work.db, tasks, LOCK)
    if not (automatic := {grant.id: grant for grant in found if grant.automatic}):
        return
    for task in proved:
        if grant := automatic.get(task.authority_id):
            grant.failures = 0
            work.db.save(grant)
    for task, _ in struck:
        if grant := automatic.get(task.authority_id):
            _count_failure(work, grant)
    troubles = await _earlier_troubles(work, list(settled)) | {task.id: trouble for task, trouble in struck}
    await _recover(work, list(automatic.values()), troubles)
    # A person is no longer needed for these.
    recovered = {task.id for task, _ in struck if task.state == "inbox"}
    work.symptoms[:] = [
        replace(s, severity="warning") if s.task_id in recovered else s for s in work.symptoms
    ]


async def resume(work: Work, caller: Caller, grant_id: str, given: Explanation) -> Grant:
    caller.require("approver")
    grant = await work.db.require(GrantRow, grant_id)
    waiting = await store.lock_awaiting(work.db, grant, limits.BATCH_ITEMS, since=grant.decided_at)
    grant = await work.db.require(GrantRow, grant_id, LOCK)
    if (state := rules.state_at(grant, work.now)) != "effective" or grant.suspended_at is None:
        why = "is not suspended" if state == "effective" else f"is {state}"
        raise refusal("illegal_move", f"Grant {grant.id} {why}, so it cannot be resumed.")
    grant.suspended_at, grant.failures = None, 0
    work.record(grant, caller.name, "grant.resumed", {}, reason=given.reason)
    await _recover(work, [grant], await _earlier_troubles(work, [task.id for task in waiting]))
    return grants.show(work, grant)


async def explain(work: Work, tasks: list[TaskRow]) -> dict[str, tuple[str, str]]:
    """For each task that awaits a recovery and has a standing grant: its id, and why it is not spent."""
    waiting = [task for task in tasks if task.state in _NEEDS_RECOVERY and not task.external]
    if not (found := await store.standing(work.db, waiting)):
        return {}
    ids = [task.id for task in waiting]
    troubles, uses = await _earlier_troubles(work, ids), await store.uses(work.db, ids)
    explained = {}
    for grant in sorted(found, key=lambda grant: bool(grant.automatic)):  # an automatic one says more
        for task in (task for task in waiting if grant.scope and rules.covers(grant.scope, task)):
            used = uses[grant.id, task.id].uses if (grant.id, task.id) in uses else 0
            why = rules.why_not_automatic(grant, task, troubles.get(task.id), used)
            explained[task.id] = grant.id, why or _COULD_NOT
    return explained


def _struck(work: Work) -> list[tuple[TaskRow, Trouble]]:
    """The tasks that this transaction's symptoms leave in need of a recovery."""
    tasks = {task.id: task for task in work.db.held(TaskRow)} if work.symptoms else {}
    return [
        (task, Trouble(symptom.kind, work.now))
        for symptom in work.symptoms
        if (task := tasks.get(symptom.task_id or "")) and symptom.kind in _KINDS
        if symptom.attempt_id == task.attempt_id
        if task.state in _NEEDS_RECOVERY or (task.state, symptom.kind) == ("active", "stalled")
    ]


async def _earlier_troubles(work: Work, task_ids: list[str]) -> dict[str, Trouble]:
    found = await store.troubles(work.db, task_ids)
    return {task_id: Trouble(kind, at) for task_id, kind, at in found if kind in _KINDS}


def _count_failure(work: Work, grant: GrantRow) -> None:
    grant.failures += 1
    work.db.save(grant)
    if grant.failures >= grant.suspend_after and grant.suspended_at is None:
        grant.suspended_at = work.now
        work.record(grant, SERVICE, "grant.suspended", {"failures": grant.failures})
        title = (
            f"An automatic grant has suspended itself, as {grant.failures} of its recoveries in a row failed "
            f"(suspend_after). Mend the cause, then run: requal grants resume {grant.id}"
        )
        work.symptoms.append(Symptom("failure", "critical", grant.id, title, about=grant.id))


async def _recover(work: Work, automatic: list[GrantRow], troubles: dict[str, Trouble]) -> None:
    if work.paused or not troubles:  # a restore may have lost a grant's uses, or its revocation
        return
    locked = await LockedTasks.lock(work, list(troubles))
    for grant in automatic:
        access = await principals.access_here(work.db, grant.grantee)
        for task_id, trouble in list(troubles.items()):
            task = locked.task(task_id)
            if any(permissions.backs(one, task.permission) for one in access) and _spend(
                work, locked, grant, task, trouble
            ):
                del troubles[task_id]


def _spend(work: Work, locked: LockedTasks, grant: GrantRow, task: TaskRow, trouble: Trouble) -> bool:
    """The task stays on its own access: only a person's recovery revives one whose access was revoked."""
    used = locked.uses_of(grant, task).uses
    if rules.why_not_automatic(grant, task, trouble, used):
        return False
    try:
        rules.check_spendable(grant, grant.grantee, work.now)
        rules.check_scope(grant, task, "redispatch", used)
        locked.reserve(task, "redispatch")
    except Refused:
        return False
    due = work.now + retries.backoff(used + 1, grant.backoff_seconds)
    recoveries.apply(work, SERVICE, locked, grant, task, "redispatch", due, automatic=trouble.kind)
    return True
