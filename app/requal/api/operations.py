from typing import Annotated

from fastapi import Query

from requal.api.attempts import FENCED
from requal.api.routing import Call, Id, Paged, Wait, new_router, refuses
from requal.contract.base import Name, Page
from requal.contract.operations import (
    Approval,
    Begin,
    Denial,
    Lookup,
    Operation,
    Proposal,
    Resolution,
    SendRequest,
    SendResult,
)
from requal.contract.states import OperationState
from requal.services.operations import approvals, lookups, operations, sends

router = new_router("Operations")

_CANNOT_BEGIN = (
    *FENCED,
    *("dispatch_paused", "task_stale", "budget_spent", "access_revoked", "limit_reached"),
    *("policy_forbids", "over_policy_limit", "approval_required", "operation_denied"),
    *("operation_unsettled", "operation_in_flight", "operation_unknown"),
)
_UNDECIDABLE = ("self_approval", "not_an_approver", "already_decided", "task_stopping", "changed_since_read")


@router.post(
    "/attempts/{attempt_id}/operations",
    openapi_extra=refuses(*FENCED, "key_reused", "access_revoked", "limit_reached"),
)
async def propose_operation(call: Call, attempt_id: Id, given: Proposal) -> Operation:
    """The same key returns the same operation, with its stored result."""
    return await call.write(approvals.propose, attempt_id, given)


@router.post(
    "/operations/{operation_id}/begin",
    openapi_extra=refuses(*_CANNOT_BEGIN, "operation_settled", "gateway_only", single_use=True),
)
async def begin_operation(call: Call, operation_id: Id, given: Begin) -> Operation:
    """The single-use permission to send. Repeated, it is refused, with an Idempotency-Key or without."""
    return await call.write(sends.begin, operation_id, given)


@router.post(
    "/operations/{operation_id}/send",
    openapi_extra=refuses(
        *_CANNOT_BEGIN, "not_connected", "unknown_secret", "secret_key_required", "target_failed"
    ),
)
async def send_operation(call: Call, operation_id: Id, given: SendRequest) -> Operation:
    """Requal begins it, sends it to its connected target and records the result. Safe to repeat."""
    return await call.while_connected(call.services.gateway.send(call.caller, operation_id, given))


@router.post(
    "/operations/{operation_id}/result",
    openapi_extra=refuses("wrong_attempt", "operation_settled", "operation_unknown", "gateway_only"),
)
async def record_result(call: Call, operation_id: Id, given: SendResult) -> Operation:
    """What came of one send. Taken even after the attempt has ended."""
    return await call.write(sends.record_result, operation_id, given)


@router.post(
    "/operations/{operation_id}/lookups", openapi_extra=refuses("wrong_attempt", "lease_lost", "gateway_only")
)
async def submit_lookup(call: Call, operation_id: Id, given: Lookup) -> Operation:
    """What the worker found at the target. No finding of a worker's permits a resend."""
    return await call.write(lookups.submit, operation_id, given)


@router.post("/operations/{operation_id}/approve", openapi_extra=refuses(*_UNDECIDABLE, "digest_mismatch"))
async def approve_operation(call: Call, operation_id: Id, given: Approval) -> Operation:
    return await call.write(approvals.approve, operation_id, given)


@router.post("/operations/{operation_id}/deny", openapi_extra=refuses(*_UNDECIDABLE))
async def deny_operation(call: Call, operation_id: Id, given: Denial) -> Operation:
    """Also takes back an approval that could still lead to a send."""
    return await call.write(approvals.deny, operation_id, given)


@router.post(
    "/operations/{operation_id}/resolve",
    openapi_extra=refuses(
        "self_approval", "not_an_approver", "operation_in_flight", "operation_settled", "changed_since_read"
    ),
)
async def resolve_operation(call: Call, operation_id: Id, given: Resolution) -> Operation:
    """Say what really happened. `not_applied` lets it be sent again."""
    return await call.write(lookups.resolve, operation_id, given)


@router.get("/operations")
async def list_operations(
    call: Call,
    paging: Paged,
    state: Annotated[list[OperationState], Query(default_factory=list, max_length=10)],
    task_id: Name | None = None,
) -> Page[Operation]:
    """At most 100 a page."""
    return await call.read(operations.search, task_id, state, paging)


@router.get("/operations/{operation_id}")
async def get_operation(call: Call, operation_id: Id, wait_seconds: Wait = 0) -> Operation:
    """Can wait for as long as the operation awaits approval."""
    return await call.while_connected(operations.watch(call.core, call.caller, operation_id, wait_seconds))
