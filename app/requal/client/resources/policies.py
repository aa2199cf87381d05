"""The rules of policy."""

from requal.client.bodies import given, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.policies import Policy, PolicyRequest
from requal.contract.states import PolicyDecision


class Policies(Resource[M]):
    def list(self) -> Listing[M, Policy]:
        return Listing(self._api, "/v1/policies", Page[Policy])

    @method
    async def set(self, decision: PolicyDecision, *, target: str = "*", action: str = "*") -> Policy:
        """Replaces the rule for the same two patterns. Of the rules that match, the strictest wins."""
        body = given(PolicyRequest, decision=decision, target=target, action=action)
        return await self._api.post("/v1/policies", body, Policy)

    @method
    async def delete(self, policy_id: str) -> Policy:
        return await self._api.delete(f"/v1/policies/{name(policy_id)}", Policy)
