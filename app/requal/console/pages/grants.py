"""Who may recover what, and how much of that they have spent."""

from typing import get_args

from starlette.responses import Response

from requal.console.visits import Visit
from requal.contract.grants import GrantFilter
from requal.contract.states import GrantState
from requal.rules.grants import STANDING_USES, STANDING_USES_PER_TASK
from requal.services.monitoring import details
from requal.services.recovery import grants

_PAGE_ITEMS = 50


async def search(visit: Visit) -> Response:
    wanted = visit.filters(GrantFilter, visit.query(*GrantFilter.model_fields))
    page = await visit.read(grants.search, wanted, visit.paging(_PAGE_ITEMS)) if wanted else None
    return visit.render(
        "grants.html", page=page, filtered=wanted != GrantFilter(), states=get_args(GrantState)
    )


async def show(visit: Visit) -> Response:
    found = await visit.read(details.of_grant, visit.id)
    return visit.render("grant.html", details=found, grant=found.grant)


async def draft(visit: Visit) -> Response:
    visit.caller.require("coordinator")
    return visit.render("standing_grant.html", uses=STANDING_USES, uses_per_task=STANDING_USES_PER_TASK)
