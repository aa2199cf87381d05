from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract.base import Page
from requal.contract.policies import Policy, PolicyRequest
from requal.services.operations import policies

router = new_router("Policy")


@router.get("/policies")
async def list_policies(call: Call, paging: Paged) -> Page[Policy]:
    return await call.read(policies.policies, paging)


@router.post("/policies", status_code=201, openapi_extra=refuses("limit_reached"))
async def set_policy(call: Call, given: PolicyRequest) -> Policy:
    """Replaces the rule for the same patterns. The strictest match wins, and no match means `approve`."""
    return await call.write(policies.set_policy, given)


@router.delete("/policies/{policy_id}")
async def remove_policy(call: Call, policy_id: Id) -> Policy:
    return await call.write(policies.remove_policy, policy_id)
