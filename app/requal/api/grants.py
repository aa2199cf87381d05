from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.api.tasks import BAD_GRAPH
from requal.contract.base import Name, Page
from requal.contract.grants import Grant, GrantFilter, GrantRequest, HoldLift
from requal.contract.problems import BatchAnswer
from requal.contract.recoveries import Recovery, RecoveryBatch, RecoveryPlan, RecoveryPlanRequest
from requal.contract.states import GrantState
from requal.contract.tasks import Task, TaskHeader
from requal.contract.workspaces import Explanation
from requal.services.recovery import automatic, grants, plans, recoveries

router = new_router("Recovery")

_UNDECIDABLE = ("self_approval", "already_decided")
_UNSPENDABLE = ("grant_scope", "grant_not_effective")


@router.post(
    "/grants",
    status_code=201,
    openapi_extra=refuses("not_found", "revision_mismatch", "illegal_move", *BAD_GRAPH),
)
async def request_grant(call: Call, given: GrantRequest) -> Grant:
    """It waits for an approver other than the requester. An admin's own is effective at once."""
    return await call.write(grants.request, given)


@router.get("/grants")
async def list_grants(
    call: Call,
    paging: Paged,
    state: GrantState | None = None,
    grantee: Name | None = None,
    incident_id: Name | None = None,
    task_id: Name | None = None,
    standing: bool | None = None,
) -> Page[Grant]:
    """`task_id` finds those that name the task, and so no standing one."""
    wanted = GrantFilter(
        state=state, grantee=grantee, incident_id=incident_id, task_id=task_id, standing=standing
    )
    return await call.read(grants.search, wanted, paging)


@router.get("/grants/{grant_id}")
async def get_grant(call: Call, grant_id: Id) -> Grant:
    return await call.read(grants.get, grant_id)


@router.post("/grants/{grant_id}/approve", openapi_extra=refuses(*_UNDECIDABLE, "illegal_move", *BAD_GRAPH))
async def approve_grant(call: Call, grant_id: Id, given: Explanation) -> Grant:
    """Start its time, and place its holds."""
    return await call.write(grants.approve, grant_id, given)


@router.post("/grants/{grant_id}/deny", openapi_extra=refuses(*_UNDECIDABLE))
async def deny_grant(call: Call, grant_id: Id, given: Explanation) -> Grant:
    return await call.write(grants.deny, grant_id, given)


@router.post("/grants/{grant_id}/revoke", openapi_extra=refuses("already_decided"))
async def revoke_grant(call: Call, grant_id: Id, given: Explanation) -> Grant:
    """Also interrupts what it recovered that is not yet dispatched. Its holds stay."""
    return await call.write(grants.revoke, grant_id, given)


@router.post("/grants/{grant_id}/resume", openapi_extra=refuses("illegal_move"))
async def resume_grant(call: Call, grant_id: Id, given: Explanation) -> Grant:
    """Let an automatic grant that has suspended itself go on, starting with what was struck meanwhile."""
    return await call.write(automatic.resume, grant_id, given)


@router.post("/grants/{grant_id}/lift", openapi_extra=refuses("illegal_move"))
async def lift_holds(call: Call, grant_id: Id, given: HoldLift) -> Grant:
    return await call.write(grants.lift_holds, grant_id, given)


@router.post(
    "/tasks/{task_id}/recover",
    openapi_extra=refuses(
        *_UNSPENDABLE,
        "permission_exceeded",
        "attempt_mismatch",
        "illegal_move",
        "task_stopping",
        "key_in_use",
    ),
)
async def recover_task(call: Call, task_id: Id, given: Recovery) -> Task:
    """Spend one use of a grant to return the task to the inbox. It wakes nobody: the gate does."""
    return await call.one(recoveries.recover, task_id, given)


@router.post("/batch/recoveries")
async def recover_many(call: Call, given: RecoveryBatch) -> BatchAnswer[TaskHeader]:
    return await call.each(recoveries.recover_many, [(item.task_id, item) for item in given.items])


@router.post("/recoveries", openapi_extra=refuses("not_found", *_UNSPENDABLE))
async def plan_recovery(call: Call, given: RecoveryPlanRequest) -> RecoveryPlan:
    """Make a grant that fits some tasks or an incident, spend it if it is effective, and list the rest."""
    return await call.write(plans.carry_out, given)
