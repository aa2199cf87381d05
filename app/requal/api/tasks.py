import re
from typing import Annotated, Literal

from fastapi import Header, Query, Response

from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract.attempts import AttemptRecord
from requal.contract.base import Label, Name, Page
from requal.contract.errors import refusal
from requal.contract.facts import Acceptance, Delivery, Dependencies, Eligibility, Liveness, Status
from requal.contract.problems import BatchAnswer
from requal.contract.reports import Review, ReviewBatch, ReviewRequest
from requal.contract.states import TaskState
from requal.contract.stops import StopBatch, StopCheck, StopRequest
from requal.contract.tasks import (
    Task,
    TaskBatch,
    TaskEdit,
    TaskFilter,
    TaskHeader,
    TaskLimits,
    Tasks,
    TaskSpec,
    TaskSummary,
)
from requal.contract.usage import BudgetRequest
from requal.services.attempts import attempts, reviews, stops
from requal.services.monitoring import status
from requal.services.tasks import allowances, creation, edits, own_limits

router = new_router("Tasks")

BAD_GRAPH = ("unknown_task", "dependency_cycle", "unsatisfiable_prerequisite")
NOT_CREATED = ("permission_exceeded", "already_exists", "key_in_use", "unknown_channel", *BAD_GRAPH)
_ETAG = re.compile(r'(?:W/)?"?([0-9]{1,9})"?')


@router.post("/tasks", status_code=201, openapi_extra=refuses(*NOT_CREATED))
async def create_task(call: Call, given: TaskSpec) -> Task:
    return await creation.submit(call.core, call.caller, given)


@router.post("/tasks/batch", status_code=201, openapi_extra=refuses(*NOT_CREATED))
async def create_tasks(call: Call, given: TaskBatch) -> Tasks:
    """Create a graph of tasks, all or none."""
    return await creation.submit_graph(call.core, call.caller, given)


@router.get("/tasks")
async def list_tasks(
    call: Call,
    paging: Paged,
    state: Annotated[list[TaskState], Query(default_factory=list, max_length=8)],
    queue: Name | None = None,
    assignee: Name | None = None,
    schedule: Name | None = None,
    parent: Name | None = None,
    attention: bool | None = None,
    search: Label | None = None,
    order: Literal["newest", "oldest"] = "newest",
) -> Page[TaskSummary]:
    """With an `attention` filter a page may be short, or empty, and still have a next one."""
    wanted = TaskFilter(
        state=state,
        queue=queue,
        assignee=assignee,
        schedule=schedule,
        parent=parent,
        attention=attention,
        search=search,
        order=order,
    )
    return await call.read(status.search, wanted, paging)


@router.get("/tasks/{task_id}")
async def get_task(call: Call, task_id: Id, response: Response) -> Task:
    """The `ETag` is the revision, for an edit's `If-Match`."""
    return _tagged(response, await call.read(status.task, task_id))


@router.patch(
    "/tasks/{task_id}",
    openapi_extra=refuses("permission_exceeded", "illegal_move", "revision_mismatch", *BAD_GRAPH),
)
async def edit_task(
    call: Call, task_id: Id, given: TaskEdit, if_match: Annotated[str, Header()], response: Response
) -> Task:
    """Change a task in the inbox, and raise its revision. Once it has a release or a hold, admins only."""
    if (revision := _ETAG.fullmatch(if_match)) is None:
        raise refusal("invalid_request", 'If-Match takes the revision that you read, such as "1".')
    return _tagged(response, await call.write(edits.edit, task_id, int(revision[1]), given))


@router.put("/tasks/{task_id}/budget", openapi_extra=refuses("budget_above_parent"))
async def set_budget(call: Call, task_id: Id, given: BudgetRequest) -> Task:
    """Replace the task's budget, in any state. Work that waited for more goes on by itself."""
    return await call.write(own_limits.set_budget, task_id, given)


@router.post(
    "/tasks/{task_id}/limits", openapi_extra=refuses("permission_exceeded", "task_stopping", "key_in_use")
)
async def raise_limits(call: Call, task_id: Id, given: TaskLimits) -> Task:
    """For an approver: allow more rework, reruns or children. Work that waited for that goes on."""
    return await call.write(allowances.raise_limits, task_id, given)


@router.get("/tasks/{task_id}/status")
async def get_status(call: Call, task_id: Id) -> Status:
    """The five facts from one snapshot, and all that stands between the task and a dispatch."""
    return await call.read(status.status, task_id)


@router.get("/tasks/{task_id}/liveness")
async def get_liveness(call: Call, task_id: Id) -> Liveness:
    """Is the attempt alive, and is it advancing?"""
    return (await get_status(call, task_id)).liveness


@router.get("/tasks/{task_id}/eligibility")
async def get_eligibility(call: Call, task_id: Id) -> Eligibility:
    """Is the task in a legal, unique, authorised state to dispatch?"""
    return (await get_status(call, task_id)).eligibility


@router.get("/tasks/{task_id}/dependencies")
async def get_dependencies(call: Call, task_id: Id) -> Dependencies:
    """Which upstream facts allow its release?"""
    return (await get_status(call, task_id)).dependencies


@router.get("/tasks/{task_id}/delivery")
async def get_delivery(call: Call, task_id: Id) -> Delivery:
    """Did the result reach anyone?"""
    return (await get_status(call, task_id)).delivery


@router.get("/tasks/{task_id}/acceptance")
async def get_acceptance(call: Call, task_id: Id) -> Acceptance:
    """Did someone with authority accept it?"""
    return (await get_status(call, task_id)).acceptance


@router.get("/tasks/{task_id}/attempts")
async def list_attempts(call: Call, task_id: Id, paging: Paged) -> Page[AttemptRecord]:
    """The latest first, each with its release, report and review."""
    return await call.read(attempts.of_task, task_id, paging)


@router.post(
    "/tasks/{task_id}/reviews",
    status_code=201,
    openapi_extra=refuses(
        "self_review",
        "report_superseded",
        "illegal_move",
        "task_stopping",
        "task_stale",
        "operation_unsettled",
        "children_open",
        "wrong_attempt",
        "lease_lost",
        "access_revoked",
    ),
)
async def review_report(call: Call, task_id: Id, given: ReviewRequest) -> Review:
    """For a reviewer, or with the attempt token of a task that `judges` this one."""
    return await call.one(reviews.review, task_id, given)


@router.post("/batch/reviews")
async def review_many(call: Call, given: ReviewBatch) -> BatchAnswer[Review]:
    return await call.each(reviews.review, [(item.task_id, item) for item in given.items])


@router.post("/tasks/{task_id}/stop", openapi_extra=refuses("illegal_move"))
async def stop_task(call: Call, task_id: Id, given: StopRequest) -> Task:
    """The task stays `stopping`, with its slot and its key, until it is known that no worker has it.

    The stop reaches all its descendants, and the task reads `stopped` only after them.
    """
    return await call.one(stops.stop, task_id, given)


@router.post("/tasks/{task_id}/stop/check", openapi_extra=refuses("illegal_move", "already_decided"))
async def check_stop(call: Call, task_id: Id, given: StopCheck) -> Task:
    """After a forced stop: record that you have seen the work ended, so that it needs no more attention."""
    return await call.write(stops.check, task_id, given)


@router.post("/batch/stops")
async def stop_many(call: Call, given: StopBatch) -> BatchAnswer[TaskHeader]:
    return await call.each(stops.stop_many, [(item.task_id, item) for item in given.items])


def _tagged(response: Response, task: Task) -> Task:
    response.headers["ETag"] = f'"{task.revision}"'
    return task
