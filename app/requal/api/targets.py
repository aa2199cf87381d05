from typing import Annotated

from fastapi import Path

from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract.base import Label, Page
from requal.contract.targets import Policy, PolicyRequest, Target, TargetRequest
from requal.services.operations import targets

router = new_router("Policy and targets")

TargetName = Annotated[Label, Path()]


@router.get("/policies")
async def list_policies(call: Call, paging: Paged) -> Page[Policy]:
    return await call.read(targets.policies, paging)


@router.post("/policies", status_code=201, openapi_extra=refuses("limit_reached"))
async def set_policy(call: Call, given: PolicyRequest) -> Policy:
    """Replaces the rule for the same patterns. The strictest match wins, and no match means `approve`."""
    return await call.write(targets.set_policy, given)


@router.delete("/policies/{policy_id}")
async def remove_policy(call: Call, policy_id: Id) -> Policy:
    return await call.write(targets.remove_policy, policy_id)


@router.get("/targets")
async def list_targets(call: Call, paging: Paged) -> Page[Target]:
    return await call.read(targets.search, paging)


@router.put("/targets/{name:path}")
async def register_target(call: Call, name: TargetName, given: TargetRequest) -> Target:
    """Say what a target can promise. One that is not registered promises nothing."""
    return await call.write(targets.register, name, given)


@router.delete("/targets/{name:path}")
async def remove_target(call: Call, name: TargetName) -> Target:
    return await call.write(targets.remove, name)
