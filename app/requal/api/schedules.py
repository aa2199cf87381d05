from typing import Annotated

from fastapi import Query

from requal.api import pings
from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract import limits
from requal.contract.base import Page
from requal.contract.schedules import RunRequest, RunStart, Schedule, ScheduleRequest, Slot
from requal.contract.states import SlotState
from requal.contract.summary import Summary
from requal.contract.workspaces import Explanation, Resumption
from requal.services.monitoring import summary
from requal.services.schedules import runs, schedules

router = new_router("Schedules")

_BAD_SETTINGS = ("unknown_channel", "permission_exceeded", "limit_reached")


@router.get("/schedules")
async def list_schedules(call: Call, paging: Paged) -> Page[Schedule]:
    return await call.read(schedules.search, paging, pings.prefix(call.request))


@router.get("/schedules/{name}")
async def get_schedule(call: Call, name: Id) -> Schedule:
    return await call.read(schedules.get, name, pings.prefix(call.request))


@router.put("/schedules/{name}", openapi_extra=refuses(*_BAD_SETTINGS))
async def set_schedule(call: Call, name: Id, given: ScheduleRequest) -> Schedule:
    """Create it, or replace its terms. From now on its runs rest on the caller's access."""
    return await call.write(schedules.put, name, given, pings.prefix(call.request))


@router.delete("/schedules/{name}")
async def remove_schedule(call: Call, name: Id) -> Schedule:
    """Its runs stay, and those that are going go on."""
    return await call.write(schedules.remove, name)


@router.post("/schedules/{name}/pause")
async def pause_schedule(call: Call, name: Id, given: Explanation) -> Schedule:
    """No slot falls due until it is resumed."""
    return await call.write(schedules.pause, name, given)


@router.post("/schedules/{name}/resume", openapi_extra=refuses("changed_since_read"))
async def resume_schedule(call: Call, name: Id, given: Resumption) -> Schedule:
    return await call.write(schedules.resume, name, given)


@router.post("/schedules/{name}/ping-url", openapi_extra=refuses("wrong_schedule", single_use=True))
async def rotate_ping_url(call: Call, name: Id) -> Schedule:
    """The old URL stops working at once. The new one can end a run that the old one started."""
    return await call.write(schedules.rotate_ping_url, name, pings.prefix(call.request))


@router.get("/schedules/{name}/slots")
async def list_slots(
    call: Call,
    name: Id,
    paging: Paged,
    state: Annotated[list[SlotState], Query(default_factory=list, max_length=3)],
) -> Page[Slot]:
    return await call.read(schedules.slots_of, name, state, paging)


@router.post(
    "/schedules/{name}/runs", openapi_extra=refuses("wrong_schedule", "not_dispatchable", *_BAD_SETTINGS)
)
async def start_run(call: Call, name: Id, given: RunRequest) -> RunStart:
    """Take a run of an expecting schedule through the gate. Outside any slot it is a plain task."""
    return await call.write(runs.start, name, given)


@router.get("/summary")
async def get_summary(
    call: Call, window_seconds: Annotated[int, Query(ge=1, le=limits.SUMMARY_SECONDS)] = limits.DAY
) -> Summary:
    """Runs by outcome, delivery and acceptance together. Any bad part is red."""
    return await call.read(summary.summarise, window_seconds)
