"""The tasks below one task."""

from collections import Counter
from typing import NamedTuple

from requal.contract.facts import Status
from requal.contract.states import TaskState
from requal.services.monitoring import status
from requal.services.paging import Paging, slice_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import trees as store
from requal.store.tables.tasks import TaskRow


class Descendant(NamedTuple):
    status: Status
    level: int
    """1 for a child."""
    children: int


class Tree(NamedTuple):
    items: list[Descendant]
    next_cursor: str | None
    counts: Counter[TaskState]
    """Of all the descendants, on any page."""


async def below(work: Work, caller: Caller, task_id: str, state: TaskState | None, paging: Paging) -> Tree:
    """Each follows its parent."""
    caller.require_reader()
    top = await work.db.require(TaskRow, task_id)
    outline = await store.outline(work.db, task_id)
    page = slice_of([id_ for id_, own in outline if state in (None, own)], paging)
    by_id = await work.db.by_id(TaskRow, page.items)
    rows = [by_id[id_] for id_ in page.items]
    items = [
        Descendant(found, row.depth - top.depth, row.children)
        for row, found in zip(rows, await status.statuses(work, rows), strict=True)
    ]
    return Tree(items, page.next_cursor, Counter(own for _, own in outline))
