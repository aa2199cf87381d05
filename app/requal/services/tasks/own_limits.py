"""A task's own limits: its budget, its concurrency key and its time."""

from typing import Any

from requal.contract.tasks import Concurrency, Task, TaskEdit
from requal.contract.usage import Budget, BudgetRequest
from requal.rules import budgets as rules
from requal.rules import ledger
from requal.services.access import workspaces
from requal.services.limits import budgets, headroom
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle, views
from requal.store.database.session import LOCK
from requal.store.tables.tasks import TaskRow

EDITED = {"concurrency", "not_before"}


async def set_budget(work: Work, caller: Caller, task_id: str, given: BudgetRequest) -> Task:
    """In any state. It makes no new revision, since what the task is to do stays the same."""
    caller.require("coordinator", "approver")
    task = await work.db.require(TaskRow, task_id, LOCK)
    budget = Budget.model_validate(given) if given.model_dump(exclude_none=True) else None
    if task.parent:
        await budgets.check_under(work, task.parent, [budget])
    is_changed, task.budget = budget != task.budget, budget
    lifecycle.record(work, task, caller.name, "task.budget_set", {"budget": rules.for_ledger(budget)})
    await headroom.lock_budgets(work)
    await workspaces.reconsider_blocked(work)
    if is_changed and (task.state in ("inbox", "active") or task.open_children):
        await work.flush()
        for one in (await budgets.spent(work, [task]))[task.id]:
            if (one.kind, one.name) == ("task", task.id):
                work.symptoms.append(one.symptom(task.id, task.attempt_id))
    return await views.task(work, task)


def edit(work: Work, task: TaskRow, change: TaskEdit) -> None:
    if "not_before" in change.model_fields_set:
        task.not_before, task.ready_at = change.not_before, max(work.now, change.not_before or work.now)
    if "concurrency" in change.model_fields_set:
        if task.concurrency:  # it may have been next in that line
            work.keys.add(task.concurrency.key)
        task.concurrency = Concurrency.model_validate(change.concurrency) if change.concurrency else None
        task.awaits_key = False


def describe(task: TaskRow) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that it has, as an event's data and as its payload."""
    data: dict[str, Any] = {}
    if task.budget:
        data["budget"] = rules.for_ledger(task.budget)
    if task.not_before:
        data["not_before"] = ledger.timestamp(task.not_before)
    return data, {"concurrency": task.concurrency and vars(task.concurrency)}
