"""Finding a task."""

from typing import get_args

from starlette.responses import Response

from requal.console.visits import Visit
from requal.contract.states import TaskState
from requal.contract.tasks import TaskFilter
from requal.services.monitoring import triage

_PAGE_ITEMS = 50


async def search(visit: Visit) -> Response:
    given = visit.query("search", "queue", "assignee", "schedule", "parent", "attention", "order")
    wanted = visit.filters(TaskFilter, {**given, "state": list(visit.query("state").values())})
    page = await visit.read(triage.search, wanted, visit.paging(_PAGE_ITEMS)) if wanted else None
    filtered = wanted and wanted != TaskFilter(order=wanted.order)
    return visit.render("tasks.html", page=page, filtered=filtered, states=get_args(TaskState))
