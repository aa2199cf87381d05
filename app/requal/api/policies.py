from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract.base import Page
from requal.contract.policies import (
    Policy,
    PolicyExplanation,
    PolicyPreview,
    PolicyPreviewRequest,
    PolicyRequest,
    PolicyTest,
)
from requal.services.operations import policies, policy_tests

router = new_router("Policy")


@router.get("/policies")
async def list_policies(call: Call, paging: Paged) -> Page[Policy]:
    return await call.read(policies.policies, paging)


@router.post("/policies", status_code=201, openapi_extra=refuses("limit_reached", "illegal_move"))
async def set_policy(call: Call, given: PolicyRequest) -> Policy:
    """Replaces the rule of the same name. The strictest match wins, and no match means `approve`."""
    return await call.write(policies.set_policy, given)


@router.post("/policies/test", openapi_extra=refuses("wrong_attempt", "not_found"))
async def test_policy(call: Call, given: PolicyTest) -> PolicyExplanation:
    """What policy would decide about one request now, and why. Only an admin may give a draft."""
    return await call.read(policy_tests.explain, given)


@router.post("/policies/preview")
async def preview_policy(call: Call, given: PolicyPreviewRequest) -> PolicyPreview:
    """Which of the latest operations a draft would decide otherwise than today's rules do."""
    return await call.read(policy_tests.preview, given)


@router.delete("/policies/{policy_id}")
async def remove_policy(call: Call, policy_id: Id) -> Policy:
    """By its id or its name."""
    return await call.write(policies.remove_policy, policy_id)
