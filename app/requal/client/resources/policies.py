"""The rules of policy."""

from collections.abc import Iterable, Mapping
from typing import Any

from requal.client import bodies
from requal.client.bodies import given, listed
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.policies import (
    Policy,
    PolicyExplanation,
    PolicyLimitRequest,
    PolicyPreview,
    PolicyPreviewRequest,
    PolicyRequest,
    PolicyTest,
)
from requal.contract.states import PolicyDecision

Rules = Iterable[PolicyRequest | Mapping[str, Any]]


class Policies(Resource[M]):
    def list(self) -> Listing[M, Policy]:
        return Listing(self._api, "/v1/policies", Page[Policy])

    @method
    async def set(
        self,
        decision: PolicyDecision,
        *,
        target: str = "*",
        action: str = "*",
        name: str | None = None,
        when: str | None = None,
        approvals: int | None = None,
        approvers: str | Iterable[str] = (),
        limit: PolicyLimitRequest | Mapping[str, Any] | None = None,
    ) -> Policy:
        """Replaces the rule of that name, or with none the one with the same patterns and condition."""
        body = given(
            PolicyRequest,
            decision=decision,
            target=target,
            action=action,
            name=name,
            when=when,
            approvals=approvals,
            approvers=listed(approvers) or None,
            limit=limit,
        )
        return await self._api.post("/v1/policies", body, Policy)

    @method
    async def delete(self, policy_id: str) -> Policy:
        """By its id or its name."""
        return await self._api.delete(f"/v1/policies/{bodies.name(policy_id)}", Policy)

    @method
    async def test(
        self,
        target: str,
        action: str,
        arguments: Any = None,
        *,
        task_id: str | None = None,
        principal: str | None = None,
        set: Rules = (),
        delete: str | Iterable[str] = (),
    ) -> PolicyExplanation:
        """What policy would decide now, and why. `set` and `delete` make a draft to ask instead."""
        body = given(
            PolicyTest,
            target=target,
            action=action,
            arguments=arguments,
            task_id=task_id,
            principal=principal,
            set=listed(set),
            delete=listed(delete),
        )
        return await self._api.post("/v1/policies/test", body, PolicyExplanation)

    @method
    async def preview(
        self, *, set: Rules = (), delete: str | Iterable[str] = (), operations: int | None = None
    ) -> PolicyPreview:
        """Which of the latest operations a draft would decide otherwise than today's rules do."""
        body = given(PolicyPreviewRequest, set=listed(set), delete=listed(delete), operations=operations)
        return await self._api.post("/v1/policies/preview", body, PolicyPreview)
