"""Reads for a person who is looking for the cause: tasks with their facts, neighbours and latest events."""

from itertools import accumulate
from typing import NamedTuple

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.events import Event
from requal.contract.facts import Status
from requal.contract.tasks import TaskFilter, TaskHeader
from requal.services.ledger import events
from requal.services.monitoring import status
from requal.services.paging import Paging, number_cursor
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import dependencies as edge_store
from requal.store.queries import tasks as store
from requal.store.tables.tasks import TaskRow

# The rules, not the query, say what needs attention, so filling one page can take several looks.
_MOST_LOOKS = 10
_LOOK_ITEMS = 50


class Listed(NamedTuple):
    task: TaskHeader
    status: Status


class Listing(NamedTuple):
    items: list[Listed]
    next_cursor: str | None


async def search(work: Work, caller: Caller, wanted: TaskFilter, paging: Paging) -> Listing:
    caller.require_reader()
    found: list[Listed] = []
    look = paging
    for _ in range(_MOST_LOOKS):
        rows, cursor = await store.page(work.db, wanted, look)
        for row, facts in zip(rows, await status.statuses(work, rows), strict=True):
            if wanted.attention in (None, facts.attention):
                found.append(Listed(TaskHeader.model_validate(row), facts))
            if len(found) == paging.limit:
                return Listing(found, cursor if row is rows[-1] else row.uid)
        if cursor is None:
            break
        look = Paging(cursor, _LOOK_ITEMS)
    return Listing(found, cursor)


async def latest_events(work: Work, caller: Caller, task_id: str, paging: Paging) -> Page[Event]:
    """A task's chain, backwards from its end."""
    caller.require_reader(task_id)
    length = (await work.db.require(TaskRow, task_id)).seq
    last = min(number_cursor(paging) or length, length)
    after = max(last - paging.limit, 0)
    page = await events.of_task(work, caller, task_id, Paging(str(after), last - after))
    return Page(items=page.items[::-1], next_cursor=str(after) if after else None)


async def statuses(work: Work, caller: Caller, task_ids: list[str]) -> dict[str, Status]:
    """Of those that still exist."""
    caller.require_reader()
    rows = await work.db.by_id(TaskRow, task_ids)
    return {facts.id: facts for facts in await status.statuses(work, list(rows.values()))}


_MOST_EDGES = 3 * limits.PREREQUISITES


class Graph(NamedTuple):
    tasks: list[Status]
    """The nearest first, starting with the one that was asked about."""
    more: bool


async def around(work: Work, caller: Caller, task_id: str, most: int) -> Graph:
    caller.require_reader()
    await work.db.require(TaskRow, task_id)
    ids = await edge_store.nearest(work.db, task_id, most + 1)
    by_id = await work.db.by_id(TaskRow, ids[:most])
    rows = [by_id[id_] for id_ in ids[:most]]
    affordable = sum(edges <= _MOST_EDGES for edges in accumulate(row.edges for row in rows)) or 1
    return Graph(await status.statuses(work, rows[:affordable]), more=affordable < len(ids))
