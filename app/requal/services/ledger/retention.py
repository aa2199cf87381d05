"""Pruning what is old and settled. What a kept release quotes stays, so the ledger still verifies."""

from requal.contract import limits
from requal.rules.ledger import SERVICE
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import retention as store
from requal.store.queries import schedules, workspaces

_BATCH = 500


async def prune_some(work: Work, days: int) -> int:
    """One bounded batch of each kind. Returns how much went: more may then have become free to go."""
    before = work.after(-days * limits.DAY)
    # One pruner at a time, so that each sees whether it has emptied a batch of the feed.
    await work.db.lock_names("retention")
    pruned = {table: await store.prune(work.db, table, before, _BATCH) for table in store.PRUNABLE}
    pruned["tasks"] += await store.prune_tree(work.db, before)
    slots = await store.prune_slots(work.db, before, _BATCH)
    for schedule in (await schedules.by_name(work.db, slots, LOCK)).values():
        # A schedule's chain never ends, so it is cut at the start, and says itself where.
        if last := await store.trim_chain(work.db, schedule.subject, before, 2 * _BATCH):
            work.record(schedule, SERVICE, "ledger.trimmed", {"seq": last[0], "hash": last[1]})
    counts = {name: count for name, count in {**pruned, "slots": len(slots)}.items() if count}
    if counts:
        work.record(
            await workspaces.lock(work.db), SERVICE, "ledger.pruned", {**counts, "retention_days": days}
        )
    return sum(counts.values())
