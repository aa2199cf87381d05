"""What work has cost, beside the limits of the workspace and of its queues."""

from typing import Any

from starlette.responses import Response

from requal.console.visits import Visit, parse
from requal.contract.base import Name, Page, Request
from requal.services.access import workspaces
from requal.services.limits import usage
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import queues

_DAYS = 30
_PAGE_ITEMS = 20


class _Filter(Request):
    queue: Name | None = None


async def show(visit: Visit) -> Response:
    only = parse(_Filter, visit.query("queue")).queue

    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        return {
            "workspace": await workspaces.get(work, caller),
            "summary": await usage.summary(work, caller, _DAYS, only),
            "queues": Page(items=[await queues.get(work, caller, only)])
            if only
            else await queues.search(work, caller, visit.paging(_PAGE_ITEMS)),
        }

    return visit.render("usage.html", only=only, days=_DAYS, **await visit.read(look))
