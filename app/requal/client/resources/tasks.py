"""Tasks: creating, reading, editing and stopping them."""

import builtins
import copy
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack, cast

from requal.client.api import Api, Call
from requal.client.bodies import checked, given, listed, name
from requal.client.gathering import Gathering
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract import tasks
from requal.contract.attempts import AttemptRecord
from requal.contract.base import Page
from requal.contract.delegations import DelegationRequest
from requal.contract.deliveries import DeliveryChoice
from requal.contract.errors import RequalError, error_for
from requal.contract.events import Event
from requal.contract.facts import Acceptance, Delivery, Dependencies, Eligibility, Liveness, Status
from requal.contract.problems import BatchAnswer, ItemAnswer
from requal.contract.reports import Review, ReviewBatch, ReviewItem, ReviewRequest
from requal.contract.states import Decision, OnStale, OnStall, Permission, ReviewMode, TaskState
from requal.contract.stops import StopBatch, StopCheck, StopRequest
from requal.contract.tasks import (
    ConcurrencyRequest,
    Prerequisite,
    Task,
    TaskBatch,
    TaskEdit,
    TaskFilter,
    TaskHeader,
    TaskLimits,
    TaskSpec,
    TaskSummary,
)
from requal.contract.usage import BudgetRequest

# A bare id stands for that task's success.
Prerequisites = Iterable[str | Prerequisite | Mapping[str, str]]


class _Settings(TypedDict, total=False):
    queue: str
    assignee: str | None
    priority: int
    input: Any
    prerequisites: Prerequisites
    lease_seconds: int
    stall_seconds: int | None
    deadline_seconds: int
    on_stall: OnStall
    max_attempts: int
    backoff_seconds: int
    concurrency: ConcurrencyRequest | Mapping[str, Any] | None
    not_before: datetime | str | None
    on_stale: OnStale
    max_reruns: int
    delegation: DelegationRequest | Mapping[str, Any] | None
    max_rework: int
    max_yields: int


class NewTask(_Settings, total=False):
    id: str | None
    permission: Permission | None
    review: ReviewMode
    continuity_key: str | None
    judges: str | None
    delivery: DeliveryChoice | Mapping[str, Any] | None
    budget: BudgetRequest | Mapping[str, float] | None


class TaskChanges(_Settings, total=False):
    title: str


def prerequisites_in_full(prerequisites: Any) -> Any:
    if not isinstance(prerequisites, Iterable):
        return prerequisites  # for the model to refuse
    return [{"task": item} if isinstance(item, str) else item for item in listed(prerequisites)]


def _in_full(fields: Any) -> Any:
    if not isinstance(fields, Mapping) or "prerequisites" not in fields:
        return fields
    return {**fields, "prerequisites": prerequisites_in_full(fields["prerequisites"])}


def task_spec(fields: Mapping[str, Any]) -> TaskSpec:
    return checked(TaskSpec, _in_full(fields))


def task_batch(specs: Iterable[TaskSpec | Mapping[str, Any]]) -> TaskBatch:
    return given(TaskBatch, tasks=[_in_full(spec) for spec in listed(specs)])


def _path(task_id: str) -> str:
    return f"/v1/tasks/{name(task_id)}"


class Tasks(Resource[M]):
    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self._creations = Gathering(api, self._create_together)
        self._reviews = Gathering(api, self._review_together)

    async def _create_together(self, specs: builtins.list[TaskSpec]) -> builtins.list[Task]:
        body = tasks.TaskBatch.model_construct(tasks=specs)
        return (await self._api.post("/v1/tasks/batch", body, tasks.Tasks)).tasks

    async def _review_together(self, items: builtins.list[ReviewItem]) -> builtins.list[Review | RequalError]:
        body = ReviewBatch.model_construct(items=items)
        answers = await self._api.post_each("/v1/batch/reviews", body, BatchAnswer[Review])
        return [error_for(one.problem) if one.problem else cast(Review, one.answer) for one in answers]

    @method
    async def create(self, title: str, **fields: Unpack[NewTask]) -> Task:
        spec = task_spec({"title": title, **fields})
        if spec.input is not None and self._creations.is_possible:
            spec.input = copy.deepcopy(spec.input)  # its owner may change it before it is sent
        return await self._creations.with_others(spec) or await self._api.post("/v1/tasks", spec, Task)

    @method
    async def create_many(self, specs: Iterable[TaskSpec | Mapping[str, Any]]) -> builtins.list[Task]:
        """All or none. They may name each other as prerequisites, in any order."""
        return (await self._api.post("/v1/tasks/batch", task_batch(specs), tasks.Tasks)).tasks

    def list(
        self,
        *,
        state: TaskState | Iterable[TaskState] = (),
        queue: str | None = None,
        assignee: str | None = None,
        schedule: str | None = None,
        parent: str | None = None,
        attention: bool | None = None,
        search: str | None = None,
        order: Literal["newest", "oldest"] = "newest",
    ) -> Listing[M, TaskSummary]:
        wanted = given(
            TaskFilter,
            state=listed(state),
            queue=queue,
            assignee=assignee,
            schedule=schedule,
            parent=parent,
            attention=attention,
            search=search,
            order=order,
        )
        return Listing(self._api, "/v1/tasks", Page[TaskSummary], **dict(wanted))

    @method
    async def get(self, task_id: str) -> Task:
        return await self._api.get(_path(task_id), Task)

    @method
    async def edit(self, task_id: str, *, revision: int, **changes: Unpack[TaskChanges]) -> Task:
        """Change a task in the inbox, unless it has moved on from the `revision` that you read."""
        body, headers = checked(TaskEdit, _in_full(changes)), {"If-Match": f'"{revision:d}"'}
        # Repeating an edit that had worked would report a conflict with itself.
        return await self._api.call(
            Call("PATCH", _path(task_id), body, headers=headers, repeatable=False), Task
        )

    @method
    async def set_budget(
        self, task_id: str, *, cost_usd: float | None = None, tokens: int | None = None
    ) -> Task:
        """Replace its budget, in any state. An amount that is left out has no limit."""
        body = given(BudgetRequest, cost_usd=cost_usd, tokens=tokens)
        return await self._api.put(f"{_path(task_id)}/budget", body, Task)

    @method
    async def raise_limits(
        self,
        task_id: str,
        *,
        max_rework: int | None = None,
        max_reruns: int | None = None,
        max_tasks: int | None = None,
        max_depth: int | None = None,
        reason: str | None = None,
    ) -> Task:
        """For an approver. Work that had ended at one of these limits goes on."""
        body = given(
            TaskLimits,
            max_rework=max_rework,
            max_reruns=max_reruns,
            max_tasks=max_tasks,
            max_depth=max_depth,
            reason=reason,
        )
        return await self._api.post(f"{_path(task_id)}/limits", body, Task)

    @method
    async def status(self, task_id: str) -> Status:
        """The five facts and the blockers, from one snapshot."""
        return await self._api.get(f"{_path(task_id)}/status", Status)

    @method
    async def liveness(self, task_id: str) -> Liveness:
        return await self._api.get(f"{_path(task_id)}/liveness", Liveness)

    @method
    async def eligibility(self, task_id: str) -> Eligibility:
        return await self._api.get(f"{_path(task_id)}/eligibility", Eligibility)

    @method
    async def dependencies(self, task_id: str) -> Dependencies:
        return await self._api.get(f"{_path(task_id)}/dependencies", Dependencies)

    @method
    async def delivery(self, task_id: str) -> Delivery:
        return await self._api.get(f"{_path(task_id)}/delivery", Delivery)

    @method
    async def acceptance(self, task_id: str) -> Acceptance:
        return await self._api.get(f"{_path(task_id)}/acceptance", Acceptance)

    def attempts(self, task_id: str) -> Listing[M, AttemptRecord]:
        return Listing(self._api, f"{_path(task_id)}/attempts", Page[AttemptRecord])

    def events(self, task_id: str) -> Listing[M, Event]:
        return Listing(self._api, f"{_path(task_id)}/events", Page[Event])

    @method
    async def review(
        self, task_id: str, report_id: str, decision: Decision, *, comment: str | None = None
    ) -> Review:
        body = given(ReviewRequest, report_id=report_id, decision=decision, comment=comment)
        path, item = f"{_path(task_id)}/reviews", ReviewItem.model_construct(task_id=task_id, **dict(body))
        return await self._reviews.with_others(item) or await self._api.post(path, body, Review)

    @method
    async def stop(self, task_id: str, *, reason: str | None = None, force: bool = False) -> Task:
        """The task is `stopping` until its worker confirms, or an approver forces it."""
        body = given(StopRequest, reason=reason, force=force)
        return await self._api.post(f"{_path(task_id)}/stop", body, Task)

    @method
    async def check_stop(self, task_id: str, *, reason: str) -> Task:
        """After a forced stop: record how you know that the work has ended."""
        return await self._api.post(f"{_path(task_id)}/stop/check", given(StopCheck, reason=reason), Task)

    @method
    async def stop_many(
        self, task_ids: Iterable[str], *, reason: str | None = None, force: bool = False
    ) -> builtins.list[ItemAnswer[TaskHeader]]:
        """A task or a problem for each id, in order."""
        stop = dict(given(StopRequest, reason=reason, force=force))
        body = given(StopBatch, items=[{"task_id": task_id, **stop} for task_id in listed(task_ids)])
        return await self._api.post_each("/v1/batch/stops", body, BatchAnswer[TaskHeader])
