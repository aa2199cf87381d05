"""Raising the limits at which work that carries on by itself has ended, so that it goes on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from requal.contract import limits
from requal.contract.errors import not_found, refusal
from requal.contract.states import AuthorityKind
from requal.contract.tasks import Task, TaskLimits
from requal.rules import permissions
from requal.rules.moves import Move
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import creation, lifecycle, propagation, views
from requal.store.queries import dependencies as edge_store
from requal.store.queries import tasks as store
from requal.store.queries import trees
from requal.store.tables.tasks import TaskRow


class Reached(NamedTuple):
    task_id: str
    """Whose limits they are. A delegation's may be an ancestor's."""
    limits: dict[str, int]
    """As they stand, by their names in `TaskLimits`."""
    enough: int | None
    """The least that lets the task go on, where that is known."""
    may_raise: bool


async def reached(work: Work, caller: Caller, task_id: str) -> list[Reached]:
    """The limits that hold this task up, and that `raise_limits` would let it go past."""
    caller.require_reader()
    task = await work.db.require(TaskRow, task_id)
    if task.stop or task.ancestor_stopped or task.external:
        return []
    found = []

    def add(holder: TaskRow, present: dict[str, int], enough: int | None = None) -> None:
        may_raise = caller.may("approver") and permissions.covers(caller.permission, holder.permission)
        found.append(Reached(holder.id, present, enough, may_raise))

    if task.state == "failed" and task.acceptance == "rejected" and not _has_rework_left(task):
        add(task, {"max_rework": task.max_rework}, task.rejections)
    if task.stale and task.reruns_noted:
        add(task, {"max_reruns": task.max_reruns}, task.reruns + 1)
    lineage = [task]
    while task.limited_attempt_id and lineage[-1].parent:
        lineage.append(await work.db.require(TaskRow, lineage[-1].parent))
    for one in lineage:
        if one.delegation and one.delegation_noted and one.state != "done":
            add(one, one.delegation.model_dump(include={"max_tasks", "max_depth"}))
    return found


async def raise_limits(work: Work, caller: Caller, task_id: str, given: TaskLimits) -> Task:
    """For an approver, since it lets work run that would otherwise need a grant. The revision stays."""
    caller.require("approver")
    tree = await trees.lock_with_descendants(work.db, [task_id])
    if (task := tree.get(task_id)) is None:
        raise not_found("task", task_id)
    caller.require_level(task.permission)
    if task.stop or task.ancestor_stopped:
        raise refusal("task_stopping", f"Task {task.id!r} was stopped, which is final. Create a new task.")
    more_rework = (given.max_rework or task.max_rework) - task.max_rework
    data = _apply(task, given)
    if more_rework:
        await _rerun_judges_as_often(work, caller, task, more_rework)
        if task.state == "failed" and task.acceptance == "rejected" and _has_rework_left(task):
            data["review_id"] = review_id = task.review_id or ""
            await _return_failed(work, task, "rework", "review", review_id)
    lifecycle.record(work, task, caller.name, "task.limits_raised", data, reason=given.reason)
    if "delegation" in data:
        await resume_refused(work, caller, task, tree.values())
    await propagation.propagate(work)  # for the answer to show a rerun
    return await views.task(work, task)


def _apply(task: TaskRow, given: TaskLimits) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for limit, value in given.model_dump(exclude_none=True, exclude={"reason"}).items():
        holder = task.delegation if limit in ("max_tasks", "max_depth") else task
        if holder is None:
            above = f" The limits are those of a task above it, such as {task.root!r}." if task.root else ""
            raise refusal("invalid_request", f"Task {task.id!r} has no delegation to raise.{above}")
        if value < (present := getattr(holder, limit)):
            raise refusal("invalid_request", f"{limit}: it is {present} already, and can only be raised.")
        setattr(holder, limit, value)
        data |= {limit: value} if holder is task else {"delegation": holder.model_dump()}
    task.reruns_noted &= task.reruns >= task.max_reruns
    return data


async def _rerun_judges_as_often(work: Work, caller: Caller, task: TaskRow, more: int) -> None:
    for edge, judge in await edge_store.lock_dependants(work.db, [task.id]):
        if judge.judges == task.id and judge.reruns_when_stale and not (judge.stop or edge.grant_id):
            data = _apply(judge, TaskLimits(max_reruns=min(judge.max_reruns + more, limits.RERUNS)))
            lifecycle.record(work, judge, caller.name, "task.limits_raised", data)


async def resume_refused(work: Work, caller: Caller, raised: TaskRow, tree: Iterable[TaskRow]) -> None:
    """After a delegation was raised. The caller holds the locks of its tree."""
    raised.delegation_noted = False
    for task in tree:
        if _failed_at_limit(task):
            await _return_failed(work, task, "retry", "continuation", task.attempt_id or "")
            data = {"attempt_id": task.attempt_id, "task": raised.id}
            lifecycle.record(work, task, caller.name, "task.resumed", data)
        elif task.state == "active" and task.limited_attempt_id:
            task.limited_attempt_id = None  # the limit's incident now mends, so a failure needs its own
            work.db.save(task)


def _has_rework_left(task: TaskRow) -> bool:
    return task.rejections <= task.max_rework and not task.external


def _failed_at_limit(task: TaskRow) -> bool:
    was_refused = task.limited_attempt_id == task.attempt_id
    return task.state == "failed" and task.outcome == "failed" and was_refused and not task.external


async def _return_failed(work: Work, task: TaskRow, how: Move, kind: AuthorityKind, id_: str) -> None:
    """A failed task has given up its continuity key, and must win it back."""
    if key := task.continuity_key:
        await work.flush()
        if holder := (await store.key_holders(work.db, [key])).get(key):
            raise creation.key_in_use(key, holder)
    review_id = task.review_id
    lifecycle.return_to_inbox(work, task, how, kind, id_)
    task.review_id = review_id  # as after any rejection, its status names the review
