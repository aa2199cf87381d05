"""All that is known of one task."""

from typing import Any

from starlette.responses import Response

from requal.console.drawing import draw
from requal.console.visits import Visit
from requal.contract import limits
from requal.contract.states import OperationState
from requal.services.attempts import attempts, logs, reports
from requal.services.delivery import channels
from requal.services.monitoring import status, triage
from requal.services.operations import operations, questions
from requal.services.paging import Paging
from requal.services.recovery import incidents
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work

_EVENTS = 50
_SECTION_ITEMS = 20
_LOG_LINES = 200
_NEAREST_TASKS = 16
_GRAPH_TASKS = 1_000
_UNDECIDED: list[OperationState] = ["awaiting_approval", "unknown"]


async def show(visit: Visit) -> Response:
    id_, few = visit.id, Paging(limit=_SECTION_ITEMS)

    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        task = await status.task(work, caller, id_)
        graph = await triage.around(work, caller, id_, _NEAREST_TASKS)
        tried = await attempts.of_task(work, caller, id_, visit.paging(few.limit, "attempts"))
        chosen = visit.query("log").get("log")
        logged = next((one for one in tried.items if chosen in (None, one.id)), None)
        return {
            "logged": logged,
            "log": logged and await logs.read(work, caller, logged.id, Paging(limit=_LOG_LINES), _LOG_LINES),
            "task": task,
            "status": graph.tasks[0],
            "queue_pause": work.settings.paused_queues.get(task.queue),
            "dispatch_pause": work.paused,
            "drawing": draw(graph),
            "channels": await _channel_names(work, caller) if task.delivery else [],
            "report": await reports.get(work, caller, task.report_id) if task.report_id else None,
            "incidents": await incidents.still_open(work, caller, id_, few),
            "questions": await questions.search(work, caller, id_, "open", few),
            "undecided": await operations.search(work, caller, id_, _UNDECIDED, few),
            "operations": await operations.search(
                work, caller, id_, [], visit.paging(few.limit, "operations")
            ),
            "attempts": tried,
            "events": await triage.latest_events(work, caller, id_, visit.paging(_EVENTS, "timeline")),
        }

    return visit.render("task.html", **await visit.read(look))


async def _channel_names(work: Work, caller: Caller) -> list[str]:
    page = await channels.search(work, caller, Paging(limit=limits.PAGE_ITEMS))
    return [channel.name for channel in page.items]


async def graph(visit: Visit) -> Response:
    found = await visit.read(triage.around, visit.id, _GRAPH_TASKS)
    return visit.render("graph.html", status=found.tasks[0], drawing=draw(found))
