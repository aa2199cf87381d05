from typing import Annotated

from fastapi import Path

from requal.api.routing import Call, Paged, new_router, refuses
from requal.contract.base import Label, Page
from requal.contract.targets import Target, TargetRequest
from requal.services.operations import targets

router = new_router("Targets")

TargetName = Annotated[Label, Path()]


@router.get("/targets")
async def list_targets(call: Call, paging: Paged) -> Page[Target]:
    return await call.read(targets.search, paging)


@router.put("/targets/{name:path}", openapi_extra=refuses("commands_disabled", "unknown_secret"))
async def register_target(call: Call, name: TargetName, given: TargetRequest) -> Target:
    """Say what a target can promise. One that is not registered promises nothing."""
    call.services.tools.check_connection(call.caller, given.connection)
    return await call.write(targets.register, name, given)


@router.delete("/targets/{name:path}")
async def remove_target(call: Call, name: TargetName) -> Target:
    return await call.write(targets.remove, name)
