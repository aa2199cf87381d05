"""Whether the service answers. Nothing here looks at a task, so no stuck task can fail it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from requal import __version__
from requal.contract.errors import Unavailable
from requal.contract.health import Health, HealthCheck
from requal.contract.states import HealthStatus
from requal.services.runtime.core import Core
from requal.store.database.pool import Connection, Contention
from requal.store.queries import beats, secrets
from requal.store.queries.beats import ChannelCounts, ServiceState

T = TypeVar("T")

_BEST_FIRST: tuple[HealthStatus, ...] = ("pass", "warn", "fail")
_ANSWER_SECONDS = 2
_WATCHDOG_LATE_SECONDS = 10


class HealthService:
    def __init__(self, core: Core, revision: str, failing_passes: Callable[[], list[str]]) -> None:
        self._core = core
        self._revision = revision
        self._failing_passes = failing_passes

    def live(self) -> Health:
        return _worst_of({})

    async def ready(self) -> Health:
        return _worst_of(self._readiness(await self._ask(beats.service_state)))

    async def full(self, workspace: str | None = None) -> Health:
        """Given a workspace, it counts nothing of any other."""
        service_state = await self._ask(beats.service_state)
        checks = self._readiness(service_state)
        if service_state:
            checks["watchdog"] = self._watchdog(service_state)
            checks["dispatch"] = _check(not service_state.paused, "Open.", "warn", "Paused after a restore.")
        if (
            service_state
            and service_state.revision == self._revision
            and (reach := await self._ask(partial(beats.reach, only=workspace)))
        ):
            checks["channels"] = _channels(reach, workspace)
            if lacking := {*(await self._ask(secrets.key_ids) or ())} - {
                *self._core.transactions.keyring.ids
            }:
                detail = f"Some secrets need a key that this replica lacks (id {','.join(sorted(lacking))})."
                checks["secrets"] = HealthCheck(status="warn", detail=detail)
        polling = "Not listening, so other replicas' work is found by polling."
        checks["wake_up"] = _check(self._core.signals.listening, "Listening.", "warn", polling)
        return _worst_of(checks)

    async def _ask(self, query: Callable[[Connection], Awaitable[T]]) -> T | None:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS), self._core.database.connection() as connection:
                return await query(connection)
        except (TimeoutError, Unavailable, Contention):
            return None

    def _readiness(self, service_state: ServiceState | None) -> dict[str, HealthCheck]:
        checks = {
            "server": _check(not self._core.signals.draining, "Serving.", "fail", "Shutting down."),
            "database": _check(
                service_state is not None, "It answers.", "fail", "It does not answer in time."
            ),
        }
        if service_state:
            mismatch = f"At revision {service_state.revision}, and this version needs {self._revision}."
            checks["schema"] = _check(
                service_state.revision == self._revision, "Up to date.", "fail", mismatch
            )
        return checks

    def _watchdog(self, service_state: ServiceState) -> HealthCheck:
        age = (
            (service_state.now - service_state.watchdog_at).total_seconds()
            if service_state.watchdog_at
            else None
        )
        if failing := self._failing_passes():
            check = HealthCheck(status="warn", detail=f"Failing here: {', '.join(failing)}. See the log.")
        else:
            recent = age is not None and age <= _WATCHDOG_LATE_SECONDS
            check = _check(recent, "Sweeping.", "warn", "No replica is sweeping, so no incident will open.")
        check.age_seconds = age
        return check


def _channels(reach: ChannelCounts, workspace: str | None) -> HealthCheck:
    """Counts only, since health needs no token."""
    if reach.broken_endpoints:
        detail = f"Channels and push workers whose latest try failed: {reach.broken_endpoints}."
        return HealthCheck(status="warn", detail=f"{detail} See `requal channels` and `requal push-workers`.")
    missing = f"Workspaces whose incidents reach no channel: {reach.unheard_workspaces}."
    missing = f"{'No channel hears of incidents here.' if workspace else missing} See `requal channels set`."
    return _check(not reach.unheard_workspaces, "Set up, and none is failing.", "warn", missing)


def _check(is_well: bool, well: str, otherwise: HealthStatus, unwell: str) -> HealthCheck:
    return (
        HealthCheck(status="pass", detail=well) if is_well else HealthCheck(status=otherwise, detail=unwell)
    )


def _worst_of(checks: dict[str, HealthCheck]) -> Health:
    status: HealthStatus = max(
        (check.status for check in checks.values()), key=_BEST_FIRST.index, default="pass"
    )
    return Health(status=status, version=__version__, checks=checks)
