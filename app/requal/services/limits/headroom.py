"""What budgets, queues and keys leave room for, as the gate and `/status` see it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from requal.contract import limits
from requal.contract.facts import Blocker
from requal.rules.budgets import Spent
from requal.rules.headroom import KeyUse, QueueUse
from requal.services.limits import budgets, keys
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.store.queries import headroom as store
from requal.store.queries import usage
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.limits import DispatchRow
from requal.store.tables.tasks import TaskRow

# Raising a budget frees its tasks at once. This is only the net under that.
_PARK_SECONDS = 10 * limits.MINUTE


@dataclass(slots=True)
class Headroom:
    queues: dict[str, QueueUse]
    keys: dict[str, KeyUse]
    spent: defaultdict[str, list[Spent]]

    def blockers(self, task: TaskRow) -> list[Blocker]:
        if task.state != "inbox":
            return []
        found = [one.blocker for one in self.spent.get(task.id, ())]
        if queue := self.queues.get(task.queue):
            found += queue.blockers()
        if task.concurrency:
            found += self.keys[task.concurrency.key].blockers(task.concurrency)
        return found

    def take(self, work: Work, task: TaskRow, attempt: AttemptRow) -> None:
        if task.concurrency:
            self.keys[task.concurrency.key].take(task.concurrency)
        if queue := self.queues.get(task.queue):
            queue.take()
            if queue.limits.rate:
                work.db.add(
                    DispatchRow(
                        workspace=work.workspace, queue=task.queue, at=work.now, attempt_id=attempt.id
                    )
                )


async def measure(work: Work, tasks: list[TaskRow], *, lock: bool) -> Headroom:
    """A gate must `lock`: SKIP LOCKED cannot keep two of them within one limit."""
    waiting = [task for task in tasks if task.state == "inbox"]
    return Headroom(
        await _measure_queues(work, {task.queue for task in waiting}, lock=lock),
        await keys.measure(work, {task.concurrency.key for task in waiting if task.concurrency}, lock=lock),
        await budgets.spent(work, waiting),
    )


async def free_by_queue(work: Work, names: Collection[str]) -> dict[str, int]:
    """How many tasks are worth looking at, in each queue that is limited. The gate counts again."""
    uses = await _measure_queues(work, names, lock=False)
    for name, use in uses.items():
        if at := use.rate_allows_at:  # no transaction marks that moment
            work.later[Topics.queue(work.workspace, name)] = (at - work.now).total_seconds()
    if work.later and work.settings.push_workers:
        work.later[Topics.PUSH] = min(work.later.values())
    free = {name: max(use.free, 0) for name, use in uses.items()}
    return free | dict.fromkeys(await budgets.spent_today(work, names), 0)


async def set_aside(work: Work, room: Headroom, refused: list[TaskRow]) -> None:
    """Take what the gate has refused out of the next claim's way, with the rest of any spent tree."""
    if spent := [task for task in refused if any(one.kind == "task" for one in room.spent[task.id])]:
        await lock_budgets(work)
        reached = await budgets.spent(work, spent)
        holders = {one.name for each in reached.values() for one in each if one.kind == "task"}
        await work.flush()
        work.keys |= await usage.park_descendants(work.db, list(holders), until := work.after(_PARK_SECONDS))
        for task in spent:  # as their rows now are
            if any(one.kind == "task" for one in reached[task.id]):
                task.parked_until = until
    await keys.follow(work)
    await work.flush()


async def lock_budgets(work: Work) -> None:
    """So that no task is parked for a budget that has just been raised."""
    await work.db.lock_names("budgets")


async def _measure_queues(work: Work, names: Collection[str], *, lock: bool) -> dict[str, QueueUse]:
    known = work.settings.queue_limits
    limited = {
        name: one for name in names if (one := known.get(name)) and (one.rate or one.capacity is not None)
    }
    if limited and lock:
        await work.db.lock_names(*(f"queue/{name}" for name in limited))
    running = await store.running_by_queue(
        work.db, [name for name, one in limited.items() if one.capacity is not None]
    )
    windows = {
        name: (work.after(-one.rate.per_seconds), one.rate.max) for name, one in limited.items() if one.rate
    }
    recent = await store.recent_dispatches(work.db, windows)
    uses = {}
    for name, one in limited.items():
        dispatched, earliest = recent.get(name, (0, None))
        uses[name] = QueueUse(name, one, running.get(name, 0), dispatched, earliest or work.now)
    return uses
