"""Incidents, and what became of the tasks that each one struck."""

from typing import Any, Literal, get_args

from starlette.responses import Response

from requal.console import selections
from requal.console.visits import Visit
from requal.contract.base import Request
from requal.contract.grants import GrantFilter
from requal.contract.incidents import IncidentFilter
from requal.contract.states import IncidentKind
from requal.services.monitoring import triage
from requal.services.recovery import grants, incidents
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work

_SHOWN = {
    "open": IncidentFilter(state=["detected", "acknowledged"], mended=False),
    "mended": IncidentFilter(mended=True),
    "closed": IncidentFilter(state=["closed"]),
    "all": IncidentFilter(),
}
_PAGE_ITEMS = 50
_GRANTS = 10


class _Filter(Request):
    show: Literal["open", "mended", "closed", "all"] = "open"
    kind: IncidentKind | None = None


async def search(visit: Visit) -> Response:
    page = None
    if wanted := visit.filters(_Filter, visit.query("show", "kind")):
        shown = _SHOWN[wanted.show].model_copy(update={"kind": wanted.kind})
        page = await visit.read(incidents.search, shown, visit.paging(selections.MOST))
    return visit.render("incidents.html", page=page, wanted=wanted, kinds=get_args(IncidentKind))


async def show(visit: Visit) -> Response:
    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        page = await incidents.occurrences(work, caller, visit.id, visit.paging(_PAGE_ITEMS))
        struck = [occurrence.task_id for occurrence in page.items if occurrence.task_id]
        return {
            "incident": await incidents.get(work, caller, visit.id),
            "occurrences": page,
            "grants": await grants.search(
                work, caller, GrantFilter(incident_id=visit.id), visit.paging(_GRANTS, "grants")
            ),
            "statuses": await triage.statuses(work, caller, struck),
        }

    return visit.render("incident.html", **await visit.read(look))
