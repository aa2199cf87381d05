"""Keeps tasks that wait for a concurrency key, or for their time, out of a claim's way.

A task with a key waits in line, and only as many as the key has room for are let through to where claims
look. That is a hint: the gate counts for itself.
"""

import zlib
from collections.abc import Iterable

from requal.contract import limits
from requal.rules.headroom import KeyUse
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK_OR_SKIP
from requal.store.queries import headroom as store
from requal.store.tables.tasks import TaskRow

# Keys share this many locks, since a batch may bring a thousand and Postgres has room for few more.
_LOCKS = 64


async def measure(work: Work, keys: set[str], *, lock: bool) -> dict[str, KeyUse]:
    if keys and lock:
        await work.db.lock_names(*(f"key/{zlib.crc32(key.encode()) % _LOCKS}" for key in keys))
    return await store.key_uses(work.db, list(keys))


async def follow(work: Work) -> None:
    """Also for a task that we only locked: whoever made room meanwhile has had to skip it."""
    keys = work.keys
    for task in work.db.held(TaskRow):
        if task.state == "inbox" and (task.concurrency or (task.not_before and not task.attempt)):
            _set_aside(work, task)
        if task.concurrency and (task.state == "inbox" or task.id in work.moved):
            keys.add(task.concurrency.key)
    await let_through(work, keys)


async def let_through(work: Work, keys: Iterable[str]) -> None:
    """Of two transactions that change a key's line or its room, the lock lets the later one see both."""
    if not (wanted := set(keys)):
        return
    await work.flush()
    ids = await store.next_in_line(work.db, await measure(work, wanted, lock=True), limits.CLAIM_TASKS)
    for task in (await work.db.by_id(TaskRow, ids, LOCK_OR_SKIP)).values():
        task.awaits_key, task.ready_at = False, work.now
        work.db.save(task)


def _set_aside(work: Work, task: TaskRow) -> None:
    due = max(filter(None, [work.now, task.not_before, task.ending_due_at]))
    if due > work.now:
        task.parked_until = due
    task.awaits_key = bool(task.concurrency) and not task.external
    work.db.save(task)
