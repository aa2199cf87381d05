"""The inbox, and a page for each kind of thing in it, which outlasts the decision."""

from typing import Any

from starlette.responses import Response

from requal.console.visits import Visit
from requal.services.attempts import reports
from requal.services.monitoring import inbox as inboxes
from requal.services.monitoring import status
from requal.services.operations import operations
from requal.services.recovery import grants
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work

_ITEMS_OF_A_KIND = 20


async def inbox(visit: Visit) -> Response:
    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        awaiting = await inboxes.awaiting(work, caller, _ITEMS_OF_A_KIND)
        in_full = {
            item.report.id: await reports.get(work, caller, item.report.id) for item in awaiting.reviews
        }
        return {"inbox": awaiting, "reports": in_full}

    return visit.render("inbox.html", **await visit.read(look))


async def grant(visit: Visit) -> Response:
    return visit.render("grant.html", grant=await visit.read(grants.get, visit.id))


async def operation(visit: Visit) -> Response:
    return visit.render("operation.html", operation=await visit.read(operations.get, visit.id))


async def report(visit: Visit) -> Response:
    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        found = await reports.get(work, caller, visit.id)
        return {"report": found, "task": await status.task(work, caller, found.task_id)}

    return visit.render("report.html", **await visit.read(look))
