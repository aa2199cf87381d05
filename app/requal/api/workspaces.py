from typing import Annotated

from fastapi import Query

from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract import limits
from requal.contract.base import Name, Page
from requal.contract.inbox import Inbox
from requal.contract.states import WorkerState
from requal.contract.usage import UsageSummary
from requal.contract.workers import Worker
from requal.contract.workspaces import (
    Explanation,
    Queue,
    QueueSettings,
    Restoration,
    Resumption,
    Workspace,
    WorkspaceSettings,
)
from requal.services.access import workspaces
from requal.services.limits import usage
from requal.services.monitoring import inbox, workers
from requal.services.recovery import restorations
from requal.services.tasks import queues

router = new_router("Workspaces")


@router.get("/workspaces", openapi_extra=refuses("role_required"))
async def list_workspaces(call: Call, paging: Paged) -> Page[Workspace]:
    return await call.read(workspaces.search, paging)


@router.get("/workspace")
async def get_workspace(call: Call) -> Workspace:
    return await call.read(workspaces.get)


@router.put("/workspace")
async def configure_workspace(call: Call, given: WorkspaceSettings) -> Workspace:
    return await call.write(workspaces.configure, given)


@router.get("/queues")
async def list_queues(call: Call, paging: Paged) -> Page[Queue]:
    """Those that have work or limits, or are paused."""
    return await call.read(queues.search, paging)


@router.get("/queues/{name}")
async def get_queue(call: Call, name: Id) -> Queue:
    return await call.read(queues.get, name)


@router.put("/queues/{name}", openapi_extra=refuses("limit_reached"))
async def configure_queue(call: Call, name: Id, given: QueueSettings) -> Queue:
    """Replace its capacity, its rate and its budget for a day."""
    return await call.write(queues.configure, name, given)


@router.post("/queues/{name}/pause", openapi_extra=refuses("limit_reached"))
async def pause_queue(call: Call, name: Id, given: Explanation) -> Queue:
    """Dispatch nothing more from it. What is running goes on."""
    return await call.write(queues.pause, name, given)


@router.post("/queues/{name}/resume", openapi_extra=refuses("changed_since_read"))
async def resume_queue(call: Call, name: Id, given: Resumption) -> Queue:
    return await call.write(queues.resume, name, given)


@router.get("/usage")
async def get_usage(
    call: Call, days: Annotated[int, Query(ge=1, le=limits.USAGE_DAYS)] = 7, queue: Name | None = None
) -> UsageSummary:
    """By day and by queue, for so many days up to today. A task's own is in its status."""
    return await call.read(usage.summary, days, queue)


@router.get("/workers")
async def list_workers(
    call: Call, paging: Paged, state: Annotated[list[WorkerState], Query(default_factory=list, max_length=3)]
) -> Page[Worker]:
    """Who is busy, idle or gone."""
    return await workers.search(call.core, call.caller, state, paging)


@router.get("/inbox")
async def get_inbox(call: Call, limit: Annotated[int, Query(ge=1, le=100)] = 50) -> Inbox:
    """All that awaits the caller."""
    return await call.read(inbox.awaiting, limit)


@router.get("/restoration")
async def get_restoration(call: Call) -> Restoration:
    return await call.read(restorations.get)


@router.post("/restoration")
async def declare_restoration(call: Call, given: Explanation) -> Restoration:
    """After a restore: pause every workspace, end all attempts, and mark every sendable operation unknown."""
    return await restorations.declare(call.core, call.caller, given)


@router.post("/restoration/resume", openapi_extra=refuses("changed_since_read"))
async def resume_after_restoration(call: Call, given: Resumption) -> Restoration:
    return await call.write(restorations.resume, given)
