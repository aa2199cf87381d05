"""The tasks around one task, each judged as `/status` would judge it."""

from itertools import accumulate
from typing import NamedTuple

from requal.contract import limits
from requal.contract.facts import Status
from requal.services import facts
from requal.services.callers import Caller
from requal.services.work import Work
from requal.store import graphs as store
from requal.store.tables.tasks import TaskRow

_MOST_EDGES = 3 * limits.PREREQUISITES


class Graph(NamedTuple):
    tasks: list[Status]
    """The nearest first, starting with the one that was asked about."""
    more: bool


async def around(work: Work, caller: Caller, task_id: str, most: int) -> Graph:
    caller.require_reader()
    await work.db.require(TaskRow, task_id)
    ids = await store.nearest(work.db, task_id, most + 1)
    by_id = await work.db.by_id(TaskRow, ids[:most])
    rows = [by_id[id_] for id_ in ids[:most]]
    affordable = sum(edges <= _MOST_EDGES for edges in accumulate(row.edges for row in rows)) or 1
    return Graph(await facts.statuses(work, rows[:affordable]), more=affordable < len(ids))
