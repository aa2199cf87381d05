"""Who is busy, stalled or idle, and who has left or is gone."""

from datetime import timedelta

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.states import WorkerState
from requal.contract.workers import Worker
from requal.services.paging import Paging, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.queries import workers as store
from requal.store.queries.workers import Presence

# An idle worker is seen at least at each of its long polls.
_GONE_AFTER = timedelta(seconds=limits.WAIT_SECONDS + 30)


async def search(core: Core, caller: Caller, states: list[WorkerState], paging: Paging) -> Page[Worker]:
    caller.require_reader()
    await core.transactions.presence.write()
    workers = await core.read(caller, everyone)
    wanted = [
        w for w in workers if (not states or w.state in states) and _sort_key(w) > (paging.cursor or "")
    ]
    return page_of(wanted, paging, _sort_key)


async def everyone(work: Work, caller: Caller) -> list[Worker]:
    caller.require_reader()
    presences = await store.presences(work.db, work.now)
    left = await _left(work, [presence for presence in presences if _state(work, presence) == "gone"])
    return [
        Worker(
            name=presence.name,
            node=presence.node or None,
            state=(state := _state(work, presence)),
            verdict="stalled" if presence.is_stalled else "left" if presence[:2] in left else state,
            queues=presence.queues,
            tasks=presence.leased,
            last_seen_at=presence.seen_at,
        )
        for presence in presences
    ]


def _state(work: Work, presence: Presence) -> WorkerState:
    if presence.leased:
        return "busy"
    return "gone" if _is_lost(presence) or work.now - presence.seen_at > _GONE_AFTER else "idle"


def _is_lost(presence: Presence) -> bool:
    return presence.lost_at is not None and presence.lost_at >= presence.seen_at


async def _left(work: Work, gone: list[Presence]) -> set[tuple[str, str]]:
    """The name and node of those that owe nothing. A push worker is silent only because it is broken."""
    if not (silent := {(one.name, one.node): one for one in gone if not _is_lost(one)}):
        return set()
    unconfirmed, pushed_to = await store.unconfirmed(work.db), await store.pushed_to(work.db)
    return {
        key
        for key, one in silent.items()
        if one.name not in pushed_to and not (key in unconfirmed and unconfirmed[key] >= one.seen_at)
    }


def _sort_key(worker: Worker) -> str:
    return f"{worker.name} {worker.node or ''}"
