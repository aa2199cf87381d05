"""Reading the ledger: one task's chain, or the feed of a whole workspace."""

import json
import re
from collections.abc import Sequence

from requal.contract.base import Page
from requal.contract.events import Event
from requal.services.access import authentication
from requal.services.paging import Paging, bad_cursor, number_cursor, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.store.queries import events as store
from requal.store.queries.events import Filter, Place
from requal.store.tables.tasks import TaskRow

_CURSOR = re.compile(r"([0-9]{1,18})-([0-9]{1,9})")
_BATCHES_PLACED_AT_ONCE = 2_000
# By one request with a filter, so that it holds its connection only briefly.
_EVENTS_READ_AT_ONCE = 20_000
_PAST_ANY_ORDINAL = 999_999_999


async def of_task(work: Work, caller: Caller, task_id: str, paging: Paging) -> Page[Event]:
    caller.require_reader(task_id)
    task = await work.db.require(TaskRow, task_id)
    rows = await store.of_subject(work.db, task.subject, number_cursor(paging) or 0, paging.limit + 1)
    return page_of([_event(*row) for row in rows], paging, lambda event: event.seq)


async def follow(
    core: Core, caller: Caller, which: Filter, paging: Paging, wait_seconds: float
) -> Page[Event]:
    """The cursor `now` skips all that has been committed so far."""
    caller.require_reader()
    after = await _end_of_feed(core, caller) if paging.cursor == "now" else _place(paging.cursor)

    async def look() -> Page[Event]:
        if any(which):
            await _place_all(core, caller)
        else:
            await core.transactions.run(caller.workspace, place_committed)
        return await core.read(caller, _following, after, which, paging.limit)

    return await core.signals.wait_for(
        [Topics.events(caller.workspace)], wait_seconds, look, lambda page: _place(page.next_cursor) != after
    )


async def place_committed(work: Work, _: object = None) -> int:
    return await store.place_committed(work.db, _BATCHES_PLACED_AT_ONCE)


async def _following(work: Work, caller: Caller, after: Place, which: Filter, most: int) -> Page[Event]:
    rows: Sequence[tuple[int, int, str | None, str, str | None]]
    if any(which):
        rows = await store.matching(work.db, after, which, most, _EVENTS_READ_AT_ONCE)
    else:
        rows = await store.following(work.db, after, most)
    if rows and (lapsed := await authentication.lapsed_since(work, [caller])):
        raise lapsed[caller.credential]
    position, ordinal = rows[-1][:2] if rows else after
    items = [_event(body, hash_, payload) for _, _, body, hash_, payload in rows if body]
    return Page(items=items, next_cursor=f"{position}-{ordinal}")


async def _place_all(core: Core, caller: Caller) -> None:
    while await core.transactions.run(caller.workspace, place_committed) == _BATCHES_PLACED_AT_ONCE:
        continue


async def _end_of_feed(core: Core, caller: Caller) -> Place:
    await _place_all(core, caller)
    return Place(await core.read(caller, lambda work, _: store.last_position(work.db)), _PAST_ANY_ORDINAL)


def _place(cursor: str | None) -> Place:
    if (found := _CURSOR.fullmatch(cursor or "0-0")) is None:
        raise bad_cursor()
    return Place(int(found[1]), int(found[2]))


def _event(body: str, hash_: str, payload: str | None) -> Event:
    return Event(**json.loads(body), hash=hash_, payload=json.loads(payload) if payload else None)
