"""All that is known of one task."""

from functools import partial
from typing import Any, get_args

from starlette.responses import Response

from requal.console.drawing import draw
from requal.console.visits import Visit, parse
from requal.contract import limits
from requal.contract.base import Request
from requal.contract.states import TaskState
from requal.services.attempts import attempts, logs
from requal.services.delivery import channels
from requal.services.limits import budgets
from requal.services.monitoring import details, status, trees, triage
from requal.services.operations import operations
from requal.services.paging import Paging
from requal.services.recovery import incidents
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import allowances

_EVENTS = 50
_SECTION_ITEMS = 20
_LOG_LINES = 200
_NEAREST_TASKS = 16
_GRAPH_TASKS = 1_000


class _TreeFilter(Request):
    below: TaskState | None = None


async def show(visit: Visit) -> Response:
    id_, few = visit.id, Paging(limit=_SECTION_ITEMS)
    below = parse(_TreeFilter, visit.query("below")).below
    paged = partial(visit.paging, _SECTION_ITEMS)

    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        task = await status.task(work, caller, id_)
        graph = await triage.around(work, caller, id_, _NEAREST_TASKS)
        latest = task.attempt_id
        return {
            "log": latest and await logs.read(work, caller, latest, Paging(limit=_LOG_LINES), _LOG_LINES),
            "task": task,
            "status": graph.tasks[0],
            "budgets": await budgets.covering(work, caller, id_),
            "reached": await allowances.reached(work, caller, id_),
            "tree": await trees.below(work, caller, id_, below, paged("tree")) if task.children else None,
            "queue_pause": work.settings.paused_queues.get(task.queue),
            "dispatch_pause": work.paused,
            "drawing": draw(graph),
            "channels": await _channel_names(work, caller) if task.delivery else [],
            "report": task.report_id and (await details.of_reports(work, caller, [task.report_id]))[0],
            "incidents": await incidents.still_open(work, caller, id_, few),
            "awaited": await details.awaited_by_task(work, caller, id_, few),
            "operations": await operations.search(work, caller, id_, [], paged("operations")),
            "attempts": await attempts.of_task(work, caller, id_, paged("attempts")),
            "events": await triage.latest_events(work, caller, id_, visit.paging(_EVENTS, "timeline")),
        }

    return visit.render("task.html", states=get_args(TaskState), **await visit.read(look))


async def _channel_names(work: Work, caller: Caller) -> list[str]:
    page = await channels.search(work, caller, Paging(limit=limits.PAGE_ITEMS))
    return [channel.name for channel in page.items]


async def graph(visit: Visit) -> Response:
    found = await visit.read(triage.around, visit.id, _GRAPH_TASKS)
    return visit.render("graph.html", status=found.tasks[0], drawing=draw(found))
