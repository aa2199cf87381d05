"""Operations, a route at a time. An agent is better served by its attempt's `effect`."""

from collections.abc import Iterable
from datetime import datetime
from types import EllipsisType
from typing import Any, Literal

from requal.client.api import Call
from requal.client.bodies import checked, given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract import limits
from requal.contract.base import Page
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
from requal.contract.reports import ErrorReport
from requal.contract.states import ApprovalState, Finding, OperationState, ReportedOutcome, SendOutcome


def _path(operation_id: str) -> str:
    return f"/v1/operations/{name(operation_id)}"


class Operations(Resource[M]):
    def list(
        self, *, task_id: str | None = None, state: OperationState | Iterable[OperationState] = ()
    ) -> Listing[M, Operation]:
        return Listing(self._api, "/v1/operations", Page[Operation], task_id=task_id, state=listed(state))

    @method
    async def get(self, operation_id: str, *, wait_seconds: float | None = None) -> Operation:
        """With `wait_seconds`, wait while it awaits approval."""
        return await self._api.get(_path(operation_id), Operation, wait_seconds=wait_seconds)

    @method
    async def approve(
        self,
        operation_id: str,
        digest: str,
        *,
        ttl_seconds: int | None = None,
        reason: str | None = None,
        send: int | None = None,
        target_set_at: datetime | EllipsisType | None = ...,
    ) -> Operation:
        """`digest`, `send` and `target_set_at` are the operation's as you read it."""
        body = given(Approval, digest=digest, ttl_seconds=ttl_seconds, reason=reason, send=send)
        if target_set_at is not ...:
            body = checked(Approval, {**body.model_dump(exclude_unset=True), "target_set_at": target_set_at})
        return await self._api.post(f"{_path(operation_id)}/approve", body, Operation)

    @method
    async def deny(
        self,
        operation_id: str,
        *,
        reason: str | None = None,
        send: int | None = None,
        approval: ApprovalState | None = None,
    ) -> Operation:
        """`send` and `approval` are the operation's as you read it."""
        body = given(Denial, reason=reason, send=send, approval=approval)
        return await self._api.post(f"{_path(operation_id)}/deny", body, Operation)

    @method
    async def resolve(
        self,
        operation_id: str,
        outcome: Literal["succeeded", "failed", "not_applied"],
        *,
        reason: str,
        result: Any = None,
        send: int | None = None,
        state: OperationState | None = None,
    ) -> Operation:
        """Say what became of an unsettled operation. After `not_applied` it may be sent again."""
        body = given(Resolution, outcome=outcome, reason=reason, result=result, send=send, state=state)
        return await self._api.post(f"{_path(operation_id)}/resolve", body, Operation)

    @method
    async def propose(
        self, attempt_id: str, *, key: str, target: str, action: str, arguments: Any = None
    ) -> Operation:
        body = given(Proposal, key=key, target=target, action=action, arguments=arguments)
        return await self._api.for_agent().post(
            f"/v1/attempts/{name(attempt_id)}/operations", body, Operation
        )

    @method
    async def begin(self, operation_id: str, attempt_id: str) -> Operation:
        """The single-use permission to send. If this raises, for whatever reason, do not send."""
        body = given(Begin, attempt_id=attempt_id)
        call = Call("POST", f"{_path(operation_id)}/begin", body, repeatable=False)
        return await self._api.for_agent().call(call, Operation)

    @method
    async def send(
        self, operation_id: str, attempt_id: str, *, wait_seconds: float | None = None
    ) -> Operation:
        """Have Requal send it to its connected target. Repeating this sends nothing twice."""
        body = given(SendRequest, attempt_id=attempt_id, wait_seconds=wait_seconds)
        api = self._api.for_agent().with_options(limits.SEND_SECONDS + 2 * limits.WAIT_SECONDS, None)
        return await api.post(f"{_path(operation_id)}/send", body, Operation)

    @method
    async def record(
        self,
        operation_id: str,
        attempt_id: str,
        send: int,
        outcome: SendOutcome,
        *,
        result: Any = None,
        error: ErrorReport | str | None = None,
        retry_after_seconds: int | None = None,
    ) -> Operation:
        body = given(
            SendResult,
            attempt_id=attempt_id,
            send=send,
            outcome=outcome,
            result=result,
            error=error,
            retry_after_seconds=retry_after_seconds,
        )
        return await self._api.for_agent().post(f"{_path(operation_id)}/result", body, Operation)

    @method
    async def lookup(
        self,
        operation_id: str,
        attempt_id: str,
        send: int,
        finding: Finding,
        *,
        outcome: ReportedOutcome = "succeeded",
        result: Any = None,
    ) -> Operation:
        body = given(
            Lookup, attempt_id=attempt_id, send=send, finding=finding, outcome=outcome, result=result
        )
        return await self._api.for_agent().post(f"{_path(operation_id)}/lookups", body, Operation)
