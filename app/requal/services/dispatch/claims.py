"""The two ways to pull work through the gate: the best of some queues, or one task by name."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from requal.contract import limits
from requal.contract.attempts import Assignment, Assignments, Claim, NamedClaim
from requal.contract.errors import NotDispatchable, Refused, not_found
from requal.services.dispatch import assignments, gate
from requal.services.dispatch.assignments import SizeLimit
from requal.services.dispatch.context import DispatchContext, count_free_slots, load_context
from requal.services.dispatch.gate import Dispatched
from requal.services.limits import headroom
from requal.services.runtime import idempotency
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core, Deferred
from requal.services.runtime.signals import Topics
from requal.services.runtime.waiters import Waiter
from requal.services.runtime.work import Item, Work, answer_each
from requal.store.database.session import LOCK
from requal.store.queries import tasks as store
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.tasks import TaskRow

# A task that the gate refuses is set aside until it next changes, or at most for this long.
_PARK_SECONDS = 60
# Each round looks further past the tasks that the one before found blocked.
_REACH_BY_ROUND = (1, 10, 100, 1_000)


class _Poll(NamedTuple):
    claim: Claim
    has_waited: bool


@dataclass(slots=True)
class _Claimer:
    caller: Caller
    claim: Claim
    has_waited: bool
    taken: list[Dispatched] = field(default_factory=list)
    refused: Refused | None = None

    @property
    def wanted(self) -> int:
        return 0 if self.refused else self.claim.max_tasks - len(self.taken)


async def pull(core: Core, caller: Caller, claim: Claim) -> Assignments:
    caller.require("worker")
    waiter = Waiter(group=(caller.workspace, caller.name, *claim.queues), request=(caller, claim))

    async def look() -> Assignments | None:
        item = Item(caller, "", _Poll(claim, has_waited=waiter.has_slept))
        answer = await core.shaped(_pull, item, lambda own: Assignments(assignments=own) if own else None)
        waiter.took_all = answer is not None and len(answer.assignments) < claim.max_tasks
        return answer

    topics = [
        Topics.room(caller.workspace),
        *(Topics.queue(caller.workspace, queue) for queue in claim.queues),
    ]
    if found := await core.signals.wait_for(topics, claim.wait_seconds, look, bool, waiter):
        return found
    # A twin with the same key may have taken tasks meanwhile. Idle workers' long polls store nothing.
    if claim.wait_seconds == 0:
        return await core.remember(caller, Assignments(assignments=[]))
    await idempotency.replay_if_answered(core.database, caller)
    return Assignments(assignments=[])


async def claim_named(work: Work, items: Sequence[Item[NamedClaim]]) -> list[Assignment | Refused]:
    slots = await count_free_slots(work, lock=True)
    tasks = await work.db.by_id(TaskRow, [item.id for item in items if item.caller.may("worker")], LOCK)
    fitting = {task.id: task for task in await SizeLimit().fitting(work, list(tasks.values()))}
    context = await load_context(work, list(fitting.values()), slots, lock=True)

    def claim(item: Item[NamedClaim]) -> Dispatched:
        item.caller.require("worker")
        if item.id not in tasks:
            raise not_found("task", item.id)
        if item.id not in fitting:
            raise Deferred
        dispatched = gate.dispatch(work, context, tasks[item.id], item.caller, item.body)
        work.saw(item.caller.name, item.body.node, dispatched.task.queue)
        return dispatched

    results = answer_each(items, claim)
    handed = await assignments.assemble(
        work, [r for r in results if isinstance(r, Dispatched)], context.edges
    )
    return [result if isinstance(result, Refused) else handed[result.task.id] for result in results]


async def on_behalf(work: Work, worker: Caller, claim: Claim) -> list[Dispatched]:
    """For a push worker. Its assignments are put together later, when they are sent."""
    claimer = _Claimer(worker, claim, has_waited=False)
    await _hand_out(work, [claimer], {queue: [claimer] for queue in claim.queues if _is_open(work, queue)})
    return claimer.taken


def _is_open(work: Work, queue: str) -> bool:
    return work.paused is None and queue not in work.settings.paused_queues


async def _pull(work: Work, items: Sequence[Item[_Poll]]) -> list[list[Assignment] | Refused]:
    claimers = [_Claimer(item.caller, *item.body) for item in items]
    by_queue: defaultdict[str, list[_Claimer]] = defaultdict(list)
    for claimer in claimers:
        for queue in claimer.claim.queues:
            work.saw(claimer.caller.name, claimer.claim.node, queue)
            if _is_open(work, queue):
                by_queue[queue].append(claimer)

    edges = await _hand_out(work, claimers, by_queue)
    handed = await assignments.assemble(work, [p for claimer in claimers for p in claimer.taken], edges)
    return [claimer.refused or [handed[p.task.id] for p in claimer.taken] for claimer in claimers]


async def _hand_out(
    work: Work, claimers: list[_Claimer], by_queue: dict[str, list[_Claimer]]
) -> defaultdict[str, list[EdgeRow]]:
    """Returns the prerequisites that it read on the way."""
    edges: defaultdict[str, list[EdgeRow]] = defaultdict(list)
    size = SizeLimit()
    slots = await count_free_slots(work, lock=True)
    for reach in _REACH_BY_ROUND:
        if (slots is not None and slots <= 0) or not (sources := await _sources(work, by_queue, reach)):
            break
        if not (candidates := await store.lock_claimable(work.db, sources, work.now)):
            break
        if len(candidates) >= limits.BATCH_ITEMS:  # a claim may get less than it asked for, with more left
            work.topics.update(Topics.queue(work.workspace, queue) for queue in by_queue)
        candidates.sort(key=lambda task: (-task.priority, task.uid))
        candidates = await size.fitting(work, candidates)
        waited = [claimer for claimer in claimers if claimer.has_waited and not claimer.taken]
        context = await load_context(work, candidates, slots, lock=True, waited=[c.caller for c in waited])
        for claimer in waited:
            claimer.refused = context.lapsed.get(claimer.caller.credential)
        edges.update(context.edges)
        blocked = [task for task in candidates if not _offer(work, context, task, by_queue[task.queue])]
        if not blocked:
            break
        for task in blocked:
            if not context.headroom.blockers(task):  # else it must be there the moment that room comes
                task.parked_until = work.after(_PARK_SECONDS)
                work.db.save(task)
        size.spend([task for task in candidates if task.state == "active"])
        slots = context.free_slots
        await headroom.set_aside(work, context.headroom, blocked)
    for claimer in claimers if size.is_full else ():
        if not claimer.taken:
            claimer.refused = claimer.refused or Deferred()
    return edges


async def _sources(work: Work, by_queue: dict[str, list[_Claimer]], reach: int) -> dict[tuple[str, str], int]:
    wanted: Counter[tuple[str, str]] = Counter()
    for queue, claimers in by_queue.items():
        for claimer in claimers:
            wanted[queue, ""] += claimer.wanted
            wanted[queue, claimer.caller.name] += claimer.wanted
    free = await headroom.free_by_queue(work, {queue for (queue, _), count in wanted.items() if count})
    fitting = {source: min(count, free.get(source[0], count)) for source, count in wanted.items()}
    return {source: min(count * reach, limits.BATCH_ITEMS) for source, count in fitting.items() if count}


def _offer(work: Work, context: DispatchContext, task: TaskRow, claimers: list[_Claimer]) -> bool:
    """Dispatch the task to the first claimer with room for it. False if the task itself is blocked."""
    if context.free_slots is not None and context.free_slots <= 0:
        return True
    claimer = next((c for c in claimers if c.wanted and task.assignee in (None, c.caller.name)), None)
    if claimer is None:
        return not context.blockers(task)
    try:
        claimer.taken.append(gate.dispatch(work, context, task, claimer.caller, claimer.claim))
    except NotDispatchable:
        return False
    return True
