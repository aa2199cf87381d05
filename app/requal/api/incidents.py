from typing import Annotated

from fastapi import Query

from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract.base import Name, Page
from requal.contract.incidents import Incident, IncidentFilter, IncidentNote, Occurrence
from requal.contract.states import IncidentKind, IncidentState
from requal.services.recovery import incidents

router = new_router("Incidents")

_OUTDATED = ("already_decided", "changed_since_read")


@router.get("/incidents")
async def list_incidents(
    call: Call,
    paging: Paged,
    state: Annotated[list[IncidentState], Query(default_factory=list, max_length=3)],
    kind: IncidentKind | None = None,
    task_id: Name | None = None,
    mended: bool | None = None,
) -> Page[Incident]:
    wanted = IncidentFilter(state=state, kind=kind, task_id=task_id, mended=mended)
    return await call.read(incidents.search, wanted, paging)


@router.get("/incidents/{incident_id}")
async def get_incident(call: Call, incident_id: Id) -> Incident:
    return await call.read(incidents.get, incident_id)


@router.get("/incidents/{incident_id}/occurrences")
async def list_occurrences(call: Call, incident_id: Id, paging: Paged) -> Page[Occurrence]:
    return await call.read(incidents.occurrences, incident_id, paging)


@router.post("/incidents/{incident_id}/acknowledge", openapi_extra=refuses("illegal_move", *_OUTDATED))
async def acknowledge_incident(call: Call, incident_id: Id, given: IncidentNote) -> Incident:
    return await call.write(incidents.acknowledge, incident_id, given)


@router.post("/incidents/{incident_id}/close", openapi_extra=refuses(*_OUTDATED))
async def close_incident(call: Call, incident_id: Id, given: IncidentNote) -> Incident:
    """If the same thing happens again, that is a new incident."""
    return await call.write(incidents.close, incident_id, given)
