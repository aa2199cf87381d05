"""Schedules, their slots, and the runs that an outside cron starts."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypedDict, Unpack

from requal.client.api import Call
from requal.client.bodies import checked, given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.deliveries import DeliveryChoice
from requal.contract.schedules import (
    Declaration,
    RunRequest,
    RunSpec,
    RunStart,
    Schedule,
    ScheduleRequest,
    Slot,
)
from requal.contract.states import Overlap, ScheduleKind, SlotState
from requal.contract.workspaces import Explanation, Resumption


class ScheduleSettings(TypedDict, total=False):
    kind: ScheduleKind
    cron: str | None
    every_seconds: int | None
    timezone: str
    grace_seconds: int
    overlap: Overlap
    task: RunSpec | Mapping[str, Any]


def _path(schedule: str) -> str:
    return f"/v1/schedules/{name(schedule, 'schedule')}"


class Schedules(Resource[M]):
    def list(self) -> Listing[M, Schedule]:
        return Listing(self._api, "/v1/schedules", Page[Schedule])

    @method
    async def get(self, schedule: str) -> Schedule:
        return await self._api.get(_path(schedule), Schedule)

    @method
    async def set(
        self,
        schedule: str,
        *,
        delivery: DeliveryChoice | Mapping[str, Any],
        **settings: Unpack[ScheduleSettings],
    ) -> Schedule:
        """Creates it, or replaces all its settings. Give `cron` or `every_seconds`."""
        body = checked(ScheduleRequest, {"delivery": delivery, **settings})
        return await self._api.put(_path(schedule), body, Schedule)

    @method
    async def delete(self, schedule: str) -> Schedule:
        return await self._api.delete(_path(schedule), Schedule)

    @method
    async def pause(self, schedule: str, *, reason: str | None = None) -> Schedule:
        return await self._api.post(f"{_path(schedule)}/pause", given(Explanation, reason=reason), Schedule)

    @method
    async def resume(
        self, schedule: str, *, reason: str | None = None, paused_at: datetime | None = None
    ) -> Schedule:
        body = given(Resumption, reason=reason, paused_at=paused_at)
        return await self._api.post(f"{_path(schedule)}/resume", body, Schedule)

    @method
    async def rotate_ping_url(self, schedule: str) -> Schedule:
        """The old URL stops working at once."""
        return await self._api.call(Call("POST", f"{_path(schedule)}/ping-url"), Schedule)

    def slots(self, schedule: str, *, state: SlotState | Iterable[SlotState] = ()) -> Listing[M, Slot]:
        """Newest first."""
        return Listing(self._api, f"{_path(schedule)}/slots", Page[Slot], state=listed(state))

    @method
    async def start_run(
        self,
        schedule: str,
        *,
        declare: Declaration | Mapping[str, Any] | None = None,
        node: str | None = None,
        session_id: str | None = None,
    ) -> RunStart:
        """As a worker. Pass its `assignment` to `attempts.from_assignment`; with none, do not run."""
        body = given(RunRequest, declare=declare, node=node, session_id=session_id)
        return await self._api.for_agent().post(f"{_path(schedule)}/runs", body, RunStart)
