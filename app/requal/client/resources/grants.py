"""Recovery grants."""

from collections.abc import Iterable, Mapping
from typing import Any

from requal.client.bodies import given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.client.resources.tasks import prerequisites_in_full
from requal.contract.base import Page
from requal.contract.grants import (
    Grant,
    GrantRequest,
    HoldLift,
    HoldRequest,
    PinRequest,
    ScopeRequest,
)
from requal.contract.states import AutomaticKind, GrantState, RecoveryAction
from requal.contract.workspaces import Explanation


def _hold_in_full(hold: Any) -> Any:
    if not isinstance(hold, Mapping) or "until" not in hold:
        return hold
    return {**hold, "until": prerequisites_in_full(hold["until"])}


class Grants(Resource[M]):
    @method
    async def request(
        self,
        tasks: Iterable[str | PinRequest | Mapping[str, Any]] = (),
        *,
        reason: str,
        actions: RecoveryAction | Iterable[RecoveryAction] = "redispatch",
        grantee: str | None = None,
        max_uses: int | None = None,
        ttl_seconds: int | None = None,
        incident_id: str | None = None,
        require_review: bool = False,
        holds: Iterable[HoldRequest | Mapping[str, Any]] = (),
        scope: ScopeRequest | Mapping[str, Any] | None = None,
        max_uses_per_task: int | None = None,
        automatic: AutomaticKind | Iterable[AutomaticKind] = (),
        backoff_seconds: int | None = None,
        suspend_after: int | None = None,
    ) -> Grant:
        """It waits for an approver other than you, unless you are an admin.

        `scope={"queues": ["dev"]}`, in place of tasks, asks for a standing grant.
        """
        body = given(
            GrantRequest,
            tasks=listed(tasks),
            reason=reason,
            actions=listed(actions),
            grantee=grantee,
            max_uses=max_uses,
            ttl_seconds=ttl_seconds,
            incident_id=incident_id,
            require_review=require_review,
            holds=[_hold_in_full(hold) for hold in listed(holds)],
            scope=scope,
            max_uses_per_task=max_uses_per_task,
            automatic=listed(automatic) or None,
            backoff_seconds=backoff_seconds,
            suspend_after=suspend_after,
        )
        return await self._api.post("/v1/grants", body, Grant)

    def list(
        self,
        *,
        state: GrantState | None = None,
        grantee: str | None = None,
        incident_id: str | None = None,
        task_id: str | None = None,
        standing: bool | None = None,
    ) -> Listing[M, Grant]:
        return Listing(
            self._api,
            "/v1/grants",
            Page[Grant],
            state=state,
            grantee=grantee,
            incident_id=incident_id,
            task_id=task_id,
            standing=standing,
        )

    @method
    async def get(self, grant_id: str) -> Grant:
        return await self._api.get(f"/v1/grants/{name(grant_id)}", Grant)

    @method
    async def approve(self, grant_id: str, *, reason: str | None = None) -> Grant:
        return await self._decide(grant_id, "approve", reason)

    @method
    async def deny(self, grant_id: str, *, reason: str | None = None) -> Grant:
        return await self._decide(grant_id, "deny", reason)

    @method
    async def revoke(self, grant_id: str, *, reason: str | None = None) -> Grant:
        """This also interrupts what it recovered that has not yet been dispatched."""
        return await self._decide(grant_id, "revoke", reason)

    @method
    async def resume(self, grant_id: str, *, reason: str | None = None) -> Grant:
        """Let an automatic grant that has suspended itself go on."""
        return await self._decide(grant_id, "resume", reason)

    @method
    async def lift(self, grant_id: str, *, task: str | None = None, reason: str | None = None) -> Grant:
        """Lift its hold on one task, or all its holds."""
        body = given(HoldLift, task=task, reason=reason)
        return await self._api.post(f"/v1/grants/{name(grant_id)}/lift", body, Grant)

    async def _decide(self, grant_id: str, verb: str, reason: str | None) -> Grant:
        body = given(Explanation, reason=reason)
        return await self._api.post(f"/v1/grants/{name(grant_id)}/{verb}", body, Grant)
