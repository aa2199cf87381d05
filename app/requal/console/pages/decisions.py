"""The inbox, and pages for operations and reports, which outlast the decision."""

from starlette.responses import Response

from requal.console.visits import Visit
from requal.services.monitoring import details
from requal.services.monitoring import inbox as inboxes
from requal.services.monitoring.inbox import InboxFilter

_PAGE_ITEMS = 20


async def inbox(visit: Visit) -> Response:
    wanted = visit.filters(InboxFilter, visit.query(*InboxFilter.model_fields))
    page = await visit.read(inboxes.page, wanted, visit.paging(_PAGE_ITEMS)) if wanted else None
    return visit.render("inbox.html", page=page, wanted=wanted)


async def operation(visit: Visit) -> Response:
    return visit.render("operation.html", details=await visit.read(details.of_operation, visit.id))


async def report(visit: Visit) -> Response:
    (found,) = await visit.read(details.of_reports, [visit.id])
    return visit.render("report.html", details=found)
