"""Spending a grant. A recovery returns a task to the inbox and wakes nobody: the gate does that."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from requal.contract.errors import Refused, not_found, refusal
from requal.contract.recoveries import Recovery
from requal.contract.states import RecoveryAction
from requal.contract.tasks import Task, TaskHeader
from requal.rules import grants as rules
from requal.rules import moves
from requal.rules.eligibility import ONLY_ITS_CRON
from requal.rules.moves import Move
from requal.services.attempts import fencing
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Item, Work, answer_each
from requal.services.tasks import lifecycle, views
from requal.services.tasks.creation import key_in_use
from requal.store.database.session import LOCK
from requal.store.queries import grants as grant_store
from requal.store.queries import tasks as task_store
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.grants import GrantRow, GrantUsesRow
from requal.store.tables.tasks import TaskRow


@dataclass(slots=True)
class LockedTasks:
    """The locked tasks that are to be recovered, with their attempts and the keys that they must win back."""

    tasks: dict[str, TaskRow]
    attempts: dict[str, AttemptRow]
    key_holders: dict[str, str]
    uses: dict[tuple[str, str], GrantUsesRow]

    @classmethod
    async def lock(cls, work: Work, task_ids: list[str]) -> Self:
        tasks = await work.db.by_id(TaskRow, task_ids, LOCK)
        keys = [task.continuity_key for task in tasks.values() if task.continuity_key]
        return cls(
            tasks,
            await fencing.lock_latest(work, tasks.values()),
            await task_store.key_holders(work.db, keys),
            await grant_store.uses(work.db, tasks),
        )

    def task(self, task_id: str) -> TaskRow:
        if task_id not in self.tasks:
            raise not_found("task", task_id)
        return self.tasks[task_id]

    def uses_of(self, grant: GrantRow, task: TaskRow) -> GrantUsesRow:
        none_yet = GrantUsesRow(task_id=task.id, workspace=task.workspace, grant_id=grant.id)
        return self.uses.setdefault((grant.id, task.id), none_yet)

    def reserve(self, task: TaskRow, action: RecoveryAction) -> None:
        """Refuse what no grant could allow. The last check before a recovery, since it takes the key."""
        moves.state_after(_move(action), task.state, task.id)
        if task.ancestor_stopped:
            raise refusal(
                "task_stopping", f"A task above {task.id!r} was stopped, which is final. Create a new task."
            )
        if task.external:
            raise refusal("illegal_move", f"Task {task.id!r} cannot be recovered. {ONLY_ITS_CRON}")
        if (key := task.continuity_key) and self.key_holders.setdefault(key, task.id) != task.id:
            raise key_in_use(key, self.key_holders[key])


async def recover(work: Work, items: Sequence[Item[Recovery]]) -> list[Task | Refused]:
    return await views.each_task(work, await _recover_each(work, items))


async def recover_many(work: Work, items: Sequence[Item[Recovery]]) -> list[TaskHeader | Refused]:
    return await views.each_header(work, await _recover_each(work, items))


async def _recover_each(work: Work, items: Sequence[Item[Recovery]]) -> list[TaskRow | Refused]:
    locked = await LockedTasks.lock(work, [item.id for item in items])
    grants = await work.db.by_id(GrantRow, [item.body.grant_id for item in items], LOCK)

    def recover_one(item: Item[Recovery]) -> TaskRow:
        item.caller.require("coordinator")
        task = locked.task(item.id)
        if item.body.grant_id not in grants:
            raise not_found("grant", item.body.grant_id)
        spend(work, item.caller, locked, grants[item.body.grant_id], task, item.body)
        return task

    return answer_each(items, recover_one)


def spend(
    work: Work, caller: Caller, locked: LockedTasks, grant: GrantRow, task: TaskRow, given: Recovery
) -> None:
    rules.check_spendable(grant, caller.name, work.now)
    rules.check_scope(grant, task, given.action, locked.uses_of(grant, task).uses)
    if task.attempt != given.expected_attempt:
        raise refusal(
            "attempt_mismatch",
            f"Task {task.id!r} is at attempt {task.attempt}, not {given.expected_attempt}. Look again.",
        )
    caller.require_level(task.permission)
    locked.reserve(task, given.action)
    task.access_id = caller.access_id
    if given.action == "reassign":
        task.assignee = given.assignee
    apply(work, caller.name, locked, grant, task, given.action)


def apply(
    work: Work,
    actor: str,
    locked: LockedTasks,
    grant: GrantRow,
    task: TaskRow,
    action: RecoveryAction,
    not_before: datetime | None = None,
    **noted: str,
) -> None:
    """The recovery itself, once it has been checked and reserved."""
    if (attempt := locked.attempts.get(task.id)) and attempt.ending is None:
        lifecycle.cut_short(work, task, attempt, actor, "recovered")
    _count_use(work, locked, grant, task)
    use = {"task_id": task.id, "revision": task.revision, "action": action, "uses": grant.uses}
    work.record(grant, actor, "grant.used", use | noted)
    if action == "reopen":
        task.revision += 1
        for pin in grant.tasks:
            pin.revision += pin.task == task.id
    if grant.require_review:
        task.review = "required"
    lifecycle.return_to_inbox(work, task, _move(action), "grant", grant.id, not_before)
    data = {
        "action": action,
        "grant_id": grant.id,
        "grant_seq": grant.seq,
        "grant_hash": grant.hash,
        "access_id": task.access_id,
        "assignee": task.assignee,
        "review": task.review,
    }
    lifecycle.record(work, task, actor, "task.recovered", data | noted)


def _count_use(work: Work, locked: LockedTasks, grant: GrantRow, task: TaskRow) -> None:
    grant.uses += 1
    if grant.uses == grant.max_uses:
        grant.state = "exhausted"
    if grant.max_uses_per_task:
        on_task = locked.uses_of(grant, task)
        on_task.uses += 1
        work.db.save(on_task)


def _move(action: RecoveryAction) -> Move:
    return "reopen" if action == "reopen" else "recover"
