"""Which budgets are spent, and telling a person so."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, Protocol

from requal.contract.errors import refusal
from requal.contract.usage import Budget, Usage
from requal.rules import budgets as rules
from requal.rules.budgets import Spent
from requal.services.limits import usage
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import usage as store
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.tasks import TaskRow


class Covered(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def queue(self) -> str: ...
    @property
    def may_have_budget(self) -> bool: ...


class BudgetUse(NamedTuple):
    kind: Literal["task", "queue", "workspace"]
    name: str
    budget: Budget
    used: Usage


async def covering(work: Work, caller: Caller, task_id: str) -> list[BudgetUse]:
    """Its own and its ancestors', then its queue's and the workspace's for today."""
    caller.require_reader()
    queue = (await work.db.require(TaskRow, task_id)).queue
    over = await store.budgets_over(work.db, [task_id])
    found = [BudgetUse("task", holder, budget, used.usage) for _, holder, budget, used in over]
    today = await usage.today(work)
    if (own := work.settings.queue_limits.get(queue)) and own.budget:
        found.append(BudgetUse("queue", queue, own.budget, today[queue].usage))
    if shared := work.settings.budget:
        found.append(BudgetUse("workspace", work.workspace, shared, rules.total([*today.values()]).usage))
    return found


async def spent(work: Work, tasks: Collection[Covered]) -> defaultdict[str, list[Spent]]:
    """By task id. Work that no budget can cover costs no query."""
    found: defaultdict[str, list[Spent]] = defaultdict(list)
    for task_id, holder, budget, used in await store.budgets_over(
        work.db, [task.id for task in tasks if task.may_have_budget]
    ):
        if reached := rules.spent("task", holder, budget, used):
            found[task_id].append(reached)
    if by_queue := await spent_today(work, {task.queue for task in tasks}):
        for task in tasks:
            found[task.id] += by_queue.get(task.queue, [])
    return found


async def spent_today(work: Work, queues: Collection[str]) -> dict[str, list[Spent]]:
    """For those of these queues whose own budget for the day is spent, or the workspace's."""
    settings, day = work.settings, work.now.date()
    own = {name: settings.queue_limits[name].budget for name in queues if name in settings.queue_limits}
    if not queues or not (settings.budget or any(own.values())):
        return {}
    used = await usage.today(work)
    shared = rules.spent("workspace", work.workspace, settings.budget, rules.total([*used.values()]), day)
    found = {name: (rules.spent("queue", name, own.get(name), used[name], day), shared) for name in queues}
    return {name: list(filter(None, both)) for name, both in found.items() if any(both)}


async def require_unspent(work: Work, task: TaskRow) -> None:
    if reached := (await spent(work, [task]))[task.id]:
        raise refusal("budget_spent", f"Nothing more is begun. {reached[0].detail}")


async def check_under(work: Work, parent_id: str, budgets: Iterable[Budget | None]) -> None:
    """Refuse a child's budget that is above its parent's, or that of a further ancestor."""
    if given := list(filter(None, budgets)):
        for _, holder, ceiling, _ in await store.budgets_over(work.db, [parent_id]):
            for budget in given:
                rules.check_within(budget, ceiling, holder)


def mark_over_budget(work: Work, attempt: AttemptRow, reached: list[Spent]) -> None:
    """From now on, however the attempt ends short of a success, its task waits in the inbox."""
    if not attempt.over_budget:
        attempt.over_budget = True
        work.db.save(attempt)
        work.symptoms += [one.symptom(attempt.task_id, attempt.id) for one in reached]


async def follow(work: Work) -> None:
    """Sum what reports have stated, and open an incident for a budget that now holds work up."""
    marked = {task.id for task, attempt in work.ended if attempt.over_budget}
    returned = {task.id for task in work.moved.values() if task.state == "inbox" and task.may_have_budget}
    if not (work.used or returned):
        return
    await work.flush()
    ids = (returned | {attempt.task_id for attempt in await usage.add_up(work)}) - marked
    tasks = [task for task in work.db.held(TaskRow) if task.id in ids]
    reached = await spent(work, tasks)
    for task in tasks:
        has_work_left = task.state in ("inbox", "active") or task.open_children
        for one in reached[task.id]:
            # A task that ends on the last of its own budget may have nothing left to hold up.
            if (one.kind, one.name) != ("task", task.id) or has_work_left:
                work.symptoms.append(one.symptom(task.id, task.attempt_id))
