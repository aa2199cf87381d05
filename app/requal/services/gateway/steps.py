"""The gateway's two transactions: as far as `begin`, and the result. The send comes between them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from requal.contract.errors import Refused, invalid_request
from requal.contract.operations import Operation, Proposal, SendResult
from requal.outbound.transports import Endpoint, Outgoing, Reply, Sent, Transport
from requal.rules import connections, evidence
from requal.rules import operations as rules
from requal.rules.ledger import SERVICE
from requal.services.attempts import fencing
from requal.services.attempts.fencing import Held
from requal.services.gateway import endpoints, repeats
from requal.services.gateway.requests import Request
from requal.services.operations import approvals, judging, operations, sends
from requal.services.operations.judging import Case
from requal.services.runtime.callers import Caller
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.store.queries import operations as store
from requal.store.tables.operations import OperationRow
from requal.store.tables.targets import TargetRow

ANSWERED = ("succeeded", "failed", "received")
# Beyond the connection's time limit, for a live replica to record its result.
_RECORD_SECONDS = 5


class Read(NamedTuple):
    endpoint: Endpoint
    outgoing: Outgoing


@dataclass(frozen=True, slots=True)
class Write:
    """Where a request's operation stands."""

    operation: Operation
    endpoint: Endpoint
    has_evidence: bool
    can_follow_up: bool
    """Whether anything could later settle what the target has only queued."""
    outgoing: Outgoing | None = None
    """It has begun, and this must now be sent."""
    sent: Sent | None = None
    stored: Reply | None = None
    refused: Refused | None = None
    """Why it could not begin."""
    awaits: str | None = None
    """The operation in flight, this one or its twin, that stands in its way."""


async def advance(
    work: Work, caller: Caller, attempt_id: str, request: Request, transports: Mapping[str, Transport]
) -> Read | Write:
    """As far as the request can go now. A proposal is kept even if it cannot begin."""
    target, endpoint = await endpoints.find(work, request.target, request.kind)
    proposal = _proposal(request, target)
    outgoing = Outgoing(proposal.action, proposal.arguments, request.content)
    transports[endpoint.connection.kind].check(endpoint, outgoing)
    if request.operation_key is None and connections.covers(target.reads, request.action, request.read_only):
        task, attempt = await endpoints.require_live(work, caller)
        case = Case(task, attempt.claimant, proposal.target, proposal.action, proposal.arguments)
        await judging.refuse_forbidden(work, case)
        return Read(endpoint, outgoing)

    held = await fencing.lock_own(work, caller, attempt_id)
    repeatable = connections.covers(target.repeatable, request.action, request.idempotent)
    proposal.key = request.operation_key or await repeats.operation_key(
        work, held, rules.digest_of(proposal), request.key, repeatable=repeatable
    )
    operation = await approvals.propose_locked(work, held, proposal)
    found: dict[str, Any]
    if operation.state in ANSWERED:
        is_named = request.key is not None or request.operation_key is not None
        found = {"stored": await repeats.stored_reply(work, held, operation, is_named=is_named)}
    else:
        found = await _begin(work, held, operation, target, endpoint, request.content)
    has_evidence = evidence.about(target.evidence, operation.action) is not None
    shown = await operations.show_to(work, held.attempt, operation)
    return Write(shown, endpoint, has_evidence, has_evidence or target.lookup_url is not None, **found)


async def record(work: Work, caller: Caller, attempt_id: str, write: Write, sent: Sent) -> Write:
    """Whatever has become of the attempt meanwhile."""
    held, operation = await sends.lock_own(work, caller, write.operation.id, attempt_id)
    # With no way to learn more, "accepted" is the target's last word, and would else wait for a person.
    outcome = "succeeded" if sent.outcome == "received" and not write.can_follow_up else sent.outcome
    result = SendResult(
        attempt_id=attempt_id,
        send=write.operation.send,
        outcome=outcome,
        result=sent.result if outcome in ANSWERED else None,
        error=sent.error,
        retry_after_seconds=sent.retry_after_seconds,
    )
    try:
        await sends.record_locked(work, held, operation, SERVICE, result)
    except Refused as refused:
        if refused.code not in ("operation_settled", "operation_unknown"):  # other evidence came first
            raise
    work.topics.add(Topics.operation(operation.id))
    if sent.reply and outcome in ANSWERED and operation.state == outcome:
        await repeats.keep(work, operation, sent.reply)
    shown = await operations.show_to(work, held.attempt, operation)
    return replace(write, operation=shown, outgoing=None, sent=sent)


async def request_of(work: Work, caller: Caller, operation_id: str, attempt_id: str) -> Request:
    _, row = await sends.lock_own(work, caller, operation_id, attempt_id)
    return Request(row.target, None, row.action, row.arguments, operation_key=row.key)


async def has_moved(work: Work, caller: Caller, write: Write) -> bool:
    """Whether what the request waits for has come. Its twin may be another task's, so nothing is shown."""
    row = await work.db.require(OperationRow, write.awaits or write.operation.id)
    return row.state != "in_flight" if write.awaits else row.approval != "awaiting_approval"


def _proposal(request: Request, target: TargetRow) -> Proposal:
    listed = (name.lower() for name in target.pass_headers)
    passed = {name: request.headers[name] for name in listed if name in request.headers}
    arguments = {**request.arguments, "headers": passed} if passed else request.arguments
    try:
        return Proposal(key="gateway", target=request.target, action=request.action, arguments=arguments)
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None


async def _begin(
    work: Work,
    held: Held,
    operation: OperationRow,
    target: TargetRow,
    endpoint: Endpoint,
    content: bytes | None,
) -> dict[str, Any]:
    await sends.mark_overdue_unknown(work, held.task, operation)
    is_replay = operation.state == "unknown"
    due_at = work.after(endpoint.connection.timeout_seconds + _RECORD_SECONDS)
    destination = connections.destination(target.connection, target.idempotency_header)
    try:
        await sends.begin_locked(work, held, operation, due_at, destination)
    except Refused as refused:
        twin = (
            await store.unsettled_twin(work.db, operation) if refused.code == "operation_unsettled" else None
        )
        ahead = operation if refused.code == "operation_in_flight" else twin
        return {"refused": refused, "awaits": ahead.id if ahead and ahead.state == "in_flight" else None}
    repeats.note_write(work, held, operation)
    key, number = operation.idempotency_key, operation.send
    return {"outgoing": Outgoing(operation.action, operation.arguments, content, key, number, is_replay)}
