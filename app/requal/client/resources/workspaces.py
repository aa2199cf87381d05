"""Workspaces, their queues and workers, and the pause that follows a restore."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from types import EllipsisType
from typing import Any

from requal.client.bodies import checked, given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.states import WorkerState
from requal.contract.usage import BudgetRequest, UsageSummary
from requal.contract.workers import Worker
from requal.contract.workspaces import (
    Explanation,
    Queue,
    QueueSettings,
    RateRequest,
    Restoration,
    Resumption,
    Workspace,
    WorkspaceSettings,
)

_Budget = BudgetRequest | Mapping[str, Any] | None


class Workspaces(Resource[M]):
    def list(self) -> Listing[M, Workspace]:
        return Listing(self._api, "/v1/workspaces", Page[Workspace])

    @method
    async def current(self) -> Workspace:
        return await self._api.get("/v1/workspace", Workspace)

    @method
    async def configure(
        self, *, capacity: int | EllipsisType | None = ..., budget: _Budget | EllipsisType = ...
    ) -> Workspace:
        """Set how many tasks may run at once, or the budget for each day, or both. None removes one."""
        fields = {key: one for key, one in {"capacity": capacity, "budget": budget}.items() if one is not ...}
        if not fields:
            raise TypeError("configure() needs a capacity or a budget.")
        return await self._api.put("/v1/workspace", checked(WorkspaceSettings, fields), Workspace)

    @method
    async def usage(self, *, days: int = 7, queue: str | None = None) -> UsageSummary:
        """By day and by queue, for so many days up to today."""
        return await self._api.get("/v1/usage", UsageSummary, days=days, queue=queue)


class Queues(Resource[M]):
    def list(self) -> Listing[M, Queue]:
        return Listing(self._api, "/v1/queues", Page[Queue])

    @method
    async def get(self, queue: str) -> Queue:
        return await self._api.get(f"/v1/queues/{name(queue, 'name')}", Queue)

    @method
    async def configure(
        self,
        queue: str,
        *,
        capacity: int | None = None,
        rate: RateRequest | Mapping[str, int] | None = None,
        budget: _Budget = None,
    ) -> Queue:
        """Replace all its limits. The budget is for each day."""
        body = given(QueueSettings, capacity=capacity, rate=rate, budget=budget)
        return await self._api.put(f"/v1/queues/{name(queue, 'name')}", body, Queue)

    @method
    async def pause(self, queue: str, *, reason: str | None = None) -> Queue:
        body = given(Explanation, reason=reason)
        return await self._api.post(f"/v1/queues/{name(queue, 'name')}/pause", body, Queue)

    @method
    async def resume(
        self, queue: str, *, reason: str | None = None, paused_at: datetime | None = None
    ) -> Queue:
        body = given(Resumption, reason=reason, paused_at=paused_at)
        return await self._api.post(f"/v1/queues/{name(queue, 'name')}/resume", body, Queue)


class Workers(Resource[M]):
    def list(self, *, state: WorkerState | Iterable[WorkerState] = ()) -> Listing[M, Worker]:
        return Listing(self._api, "/v1/workers", Page[Worker], state=listed(state))


class Restorations(Resource[M]):
    @method
    async def get(self) -> Restoration:
        return await self._api.get("/v1/restoration", Restoration)

    @method
    async def declare(self, *, reason: str | None = None) -> Restoration:
        """After a restore: end all attempts, mark sendable operations unknown, and pause every workspace."""
        return await self._api.post("/v1/restoration", given(Explanation, reason=reason), Restoration)

    @method
    async def resume(self, *, reason: str | None = None, paused_at: datetime | None = None) -> Restoration:
        body = given(Resumption, reason=reason, paused_at=paused_at)
        return await self._api.post("/v1/restoration/resume", body, Restoration)
