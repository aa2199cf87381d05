from requal.api.routing import Call, Id, new_router, refuses
from requal.api.tasks import NOT_CREATED
from requal.contract.attempts import (
    Assignment,
    Assignments,
    AttemptRecord,
    Claim,
    Directive,
    Heartbeat,
    HeartbeatBatch,
    NamedClaim,
    Yield,
)
from requal.contract.problems import BatchAnswer
from requal.contract.reports import Report, ReportBatch, ReportRequest, ReportSummary
from requal.contract.stops import StopConfirmation
from requal.contract.tasks import Task, TaskBatch, Tasks
from requal.services.attempts import attempts, children, heartbeats, reports, stops
from requal.services.dispatch import claims

router = new_router("Working")

FENCED = ("wrong_attempt", "lease_lost", "task_stopping")


@router.post("/claims")
async def claim_tasks(call: Call, given: Claim) -> Assignments:
    """Take the best tasks of some queues through the gate, waiting for one if asked to."""
    pull = claims.pull(call.core, call.caller, given)
    return await (call.while_connected(pull) if given.wait_seconds else pull)


@router.post("/attempts/{attempt_id}/report", openapi_extra=refuses(*FENCED, "usage_fell"))
async def report(call: Call, attempt_id: Id, given: ReportRequest) -> ReportSummary:
    """End the attempt with its result. The same report again gets the first answer."""
    return await call.one(reports.report, attempt_id, given)


@router.post(
    "/attempts/{attempt_id}/heartbeat", openapi_extra=refuses("wrong_attempt", "lease_lost", "usage_fell")
)
async def heartbeat(call: Call, attempt_id: Id, given: Heartbeat) -> Directive:
    """Renew the lease, and learn whether to go on."""
    return await call.one(heartbeats.beat, attempt_id, given)


@router.post("/batch/reports")
async def report_many(call: Call, given: ReportBatch) -> BatchAnswer[ReportSummary]:
    # A worker of 0.1.0 retries a request, but would take an item's `overloaded` as final and drop its result.
    items = [(item.attempt_id, item) for item in given.items]
    return await call.each(reports.report, items, retry_whole=True)


@router.post("/batch/heartbeats")
async def heartbeat_many(call: Call, given: HeartbeatBatch) -> BatchAnswer[Directive]:
    return await call.each(heartbeats.beat, [(item.attempt_id, item) for item in given.items])


@router.post("/tasks/{task_id}/claim", openapi_extra=refuses("not_dispatchable"))
async def claim_task(call: Call, task_id: Id, given: NamedClaim) -> Assignment:
    """Take one task through the gate, or learn all that blocks it."""
    return await call.one(claims.claim_named, task_id, given)


@router.post("/attempts/{attempt_id}/yield", openapi_extra=refuses(*FENCED, "limit_reached"))
async def yield_task(call: Call, attempt_id: Id, given: Yield) -> Task:
    """Hand the task back, spending no retry and raising no incident."""
    return await call.write(attempts.hand_back, attempt_id, given)


@router.post(
    "/attempts/{attempt_id}/tasks",
    status_code=201,
    openapi_extra=refuses(
        *FENCED, *NOT_CREATED, "delegation_scope", "limit_reached", "access_revoked", "budget_above_parent"
    ),
)
async def create_children(call: Call, attempt_id: Id, given: TaskBatch) -> Tasks:
    """Create child tasks within the task's `delegation`, all or none. A repeat gets the same tasks."""
    return await call.write(children.create, attempt_id, given)


@router.post("/attempts/{attempt_id}/stopped", openapi_extra=refuses("wrong_attempt", "illegal_move"))
async def confirm_stop(call: Call, attempt_id: Id, given: StopConfirmation) -> Task:
    """Say that the work has ended, or that it could not be ended. Taken even after the lease has lapsed."""
    return await call.write(stops.confirm, attempt_id, given)


@router.get("/attempts/{attempt_id}")
async def get_attempt(call: Call, attempt_id: Id) -> AttemptRecord:
    return await call.read(attempts.get, attempt_id)


@router.get("/reports/{report_id}")
async def get_report(call: Call, report_id: Id) -> Report:
    """With its output. An attempt token also reads the reports that its release binds."""
    return await call.read(reports.get, report_id)
