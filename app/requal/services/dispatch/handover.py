"""Takes a task through the gate in the transaction that made it ready, for a claim parked on this replica.

It is the same gate, and the claim is answered only after the commit. A task that is not handed over wakes a
claim, which then looks for itself.
"""

from collections import Counter, defaultdict

from requal.contract.attempts import Assignments
from requal.services.dispatch import assignments, gate
from requal.services.dispatch.assignments import SizeLimit
from requal.services.dispatch.context import load_context
from requal.services.dispatch.gate import Dispatched
from requal.services.runtime import idempotency
from requal.services.runtime.signals import Topics
from requal.services.runtime.waiters import Waiter, Waiters
from requal.services.runtime.work import Work
from requal.store.tables.tasks import TaskRow


async def hand_over(work: Work) -> None:
    if work.parked is None or not (claim_of := _reserve(work, work.parked)):
        return
    tasks = [task for task in work.db.held(TaskRow) if task.id in claim_of]
    tasks.sort(key=_best_first)
    if len(tasks) > 1 and any(task.edges for task in tasks):
        await work.flush()  # Postgres measures what they would carry
    tasks = await SizeLimit().fitting(work, tasks)
    context = await load_context(work, tasks, None, lock=True, waited=[w.request[0] for w in work.answers])

    taken: defaultdict[Waiter, list[Dispatched]] = defaultdict(list)
    for task in tasks:
        waiter = claim_of[task.id]
        caller, claim = waiter.request
        if not (waiter.has_left or caller.credential in context.lapsed or context.blockers(task)):
            taken[waiter].append(gate.dispatch(work, context, task, caller, claim))
            work.saw(caller.name, claim.node, task.queue)
    handed = await assignments.assemble(work, [one for own in taken.values() for one in own], context.edges)
    for waiter, own in taken.items():
        answer = work.answers[waiter] = Assignments(assignments=[handed[one.task.id] for one in own])
        idempotency.remember(work, waiter.request[0], answer)


def _reserve(work: Work, parked: Waiters) -> dict[str, Waiter]:
    """By task id, the claim that is to have it."""
    ready = [task for task in work.db.held(TaskRow) if _is_newly_ready(work, task) and _is_free(work, task)]
    claim_of: dict[str, Waiter] = {}
    counts: Counter[Waiter] = Counter()
    filling: dict[tuple[str, str | None], Waiter | None] = {}
    for task in sorted(ready, key=_best_first):
        source = task.queue, task.assignee
        waiter = filling[source] if source in filling else _next_claim(work, parked, task)
        if waiter and counts[waiter] == waiter.request[1].max_tasks:
            waiter = _next_claim(work, parked, task)
        filling[source] = waiter
        if waiter:
            claim_of[task.id] = waiter
            counts[waiter] += 1
    return claim_of


def _next_claim(work: Work, parked: Waiters, task: TaskRow) -> Waiter | None:
    for group in parked.idle(Topics.queue(work.workspace, task.queue)):
        if (waiter := next(group, None)) and task.assignee in (None, waiter.request[0].name):
            waiter.reserve()
            work.answers[waiter] = None
            return waiter
    return None


def _best_first(task: TaskRow) -> tuple[int, str]:
    return -task.priority, task.uid


def _is_newly_ready(work: Work, task: TaskRow) -> bool:
    """A later attempt carries a history, which this transaction has yet to write."""
    return task.claimable and task.ready_at == work.now and not (task.attempt or task.external)


def _is_free(work: Work, task: TaskRow) -> bool:
    """Of every limit. Those are counted from written rows, under locks whose turn has not come or is past."""
    settings = work.settings
    return not (
        settings.capacity is not None
        or settings.budget
        or task.queue in settings.queue_limits
        or task.concurrency
        or task.may_have_budget
    )
