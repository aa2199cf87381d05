"""The ways out of `unknown`: a lookup by a worker or by the service, or an approver's word."""

from typing import NamedTuple

from requal.contract.errors import refusal
from requal.contract.operations import Lookup, LookupRecord, Operation, Resolution
from requal.contract.states import Finding
from requal.contract.targets import LookupAnswer, LookupQuery
from requal.rules import decisions
from requal.rules import sends as evidence
from requal.rules.evidence import about
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.rules.operations import check_same_send, describe
from requal.rules.sends import UNSETTLED, SendRecord
from requal.services.attempts import fencing
from requal.services.operations import approvals, operations, sends
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import targets
from requal.store.tables.operations import OperationRow
from requal.store.tables.tasks import TaskRow

_EVIDENCE = "(evidence)"
_LOOKUPS_KEPT = 20
_LONGEST_POLL_GAP_SECONDS = 300


class Poll(NamedTuple):
    """A question for a target, to be asked outside any transaction."""

    url: str | None
    token: str | None
    send: int
    query: LookupQuery
    has_evidence: bool


async def submit(work: Work, caller: Caller, operation_id: str, given: Lookup) -> Operation:
    """A worker's finding can settle an operation, but never permits a resend."""
    held, operation = await sends.lock_own(work, caller, operation_id, given.attempt_id)
    await sends.refuse_connected(work, operation)
    send = sends.numbered(operation, given.send)
    # An attempt that has ended may still say what became of its own send.
    if send.attempt_id != held.attempt.id and (refused := fencing.lease_lost(work, held.attempt)):
        raise refused
    await _apply(work, held.task, operation, send, caller.name, given.finding, given, is_final=False)
    return await operations.show_to(work, held.attempt, operation)


async def resolve(work: Work, caller: Caller, operation_id: str, given: Resolution) -> Operation:
    caller.require("approver")
    task, operation = await operations.lock(work, operation_id)
    await approvals.require_resolver(work, caller, operation)
    if operation.state not in UNSETTLED:
        raise refusal(
            "operation_settled", f"Operation {operation.id} has nothing to resolve: {describe(operation)}."
        )
    check_same_send(operation, given.send)
    if any(send.state == "in_flight" for send in operation.sends):
        raise refusal(
            "operation_in_flight", f"Operation {operation.id}'s sender is alive. Wait for its result."
        )
    if given.state not in (None, operation.state):
        raise decisions.changed(f"Operation {operation.id}", f"it is {operation.state}, not {given.state}")
    for send in operation.sends:
        if send.state in UNSETTLED:
            send.state = given.outcome
    operation.result = given.result
    operation.resolved_by, operation.resolution_reason = caller.name, given.reason
    if given.outcome == "succeeded":
        operation.error = None
    elif given.outcome == "not_applied":
        approvals.void_if_shared(operation)
    written = {"reason": given.reason, "result": given.result}
    data = {"outcome": given.outcome, "send": operation.send}
    await operations.record(work, task, operation, caller.name, "resolved", data, **written)
    return await operations.show(work, operation)


async def take_due_polls(work: Work, operation_ids: list[str]) -> list[Poll]:
    """Postponing each first keeps other replicas from asking too, and brings it round again if we die."""
    due = [
        row
        for _, row in await operations.lock_many(work, operation_ids)
        if row.poll_at and row.poll_at <= work.now
    ]
    registered = await targets.by_name(work.db, [row.target for row in due])
    polls = []
    for row in due:
        row.poll_at = None
        work.db.save(row)
        target = registered.get(row.target)
        has_evidence = bool(target and about(target.evidence, row.action))
        if target and (target.lookup_url or has_evidence):
            row.polls += 1
            row.poll_at = work.after(min(2 ** min(row.polls, 10), _LONGEST_POLL_GAP_SECONDS))
            send = next(send for send in reversed(row.sends) if send.state in UNSETTLED)
            query = LookupQuery.model_validate(
                {**vars(row), "operation_id": row.id, "idempotency_key": send.idempotency_key}
            )
            if (url := work.keyring.read(target.lookup_url)) or has_evidence:
                polls.append(
                    Poll(url, work.keyring.read(target.lookup_token), send.number, query, has_evidence)
                )
    return polls


async def record_poll(work: Work, poll: Poll, answer: LookupAnswer | None) -> None:
    task, operation = await operations.lock(work, poll.query.operation_id)
    target = await targets.find(work.db, operation.target)
    url = target and work.keyring.read(target.lookup_url)
    send = operation.sends[poll.send - 1]
    is_final = (
        target is not None
        and target.rejects_late_requests
        and url == poll.url
        and all(operations.went_to(target, one) for one in evidence.open_with_key(operation.sends, send))
    )
    finding = answer.finding if answer else "error"
    await _apply(work, task, operation, send, SERVICE, finding, answer, is_final=is_final)


async def record_read(work: Work, operation_id: str, number: int, answer: LookupAnswer | None) -> None:
    """What came of the read that a target lists as `evidence`."""
    task, operation = await operations.lock(work, operation_id)
    finding = answer.finding if answer else "error"
    await _apply(
        work, task, operation, operation.sends[number - 1], _EVIDENCE, finding, answer, is_final=False
    )


async def sweep_unknown(work: Work, operation_ids: list[str]) -> None:
    """A send whose replica has died turns unknown, and what stays unknown goes to a person."""
    for task, operation in await operations.lock_many(work, operation_ids):
        if operation.escalate_at is None or operation.escalate_at > work.now:
            continue
        if operation.state == "in_flight":
            await sends.mark_overdue_unknown(work, task, operation)
            continue
        operation.escalate_at = None
        await operations.record(work, task, operation, SERVICE, "escalated", {})
        title = f"Nobody knows whether {operation.target} applied an operation"
        about = task.id, task.attempt_id, operation.id
        work.symptoms.append(Symptom("unknown_operation", "critical", operation.target, title, *about))


async def _apply(
    work: Work,
    task: TaskRow,
    operation: OperationRow,
    send: SendRecord,
    actor: str,
    finding: Finding,
    receipt: Lookup | LookupAnswer | None,
    *,
    is_final: bool,
) -> None:
    if operation.state in ("succeeded", "failed"):
        return
    before = [send.state for send in operation.sends]
    if finding == "applied" and receipt:
        send.state, operation.result = receipt.outcome, receipt.result
        operation.error = operation.error if receipt.outcome == "failed" else None
    elif finding == "in_progress":
        for received in (send, *evidence.open_with_key(operation.sends, send)):
            if received.state != "not_applied":  # the finding may be older than the disproof
                received.state = "received"
    elif finding == "absent_final" and is_final:
        for disproved in evidence.disproved_by_final_absence(operation.sends, send):
            disproved.state, disproved.barred = "not_applied", True

    is_news = _log(work, operation, LookupRecord(finding=finding, send=send.number, by=actor, at=work.now))
    if is_news or before != [send.state for send in operation.sends]:
        result = operation.result if finding == "applied" else None
        data = {"send": send.number, "finding": finding}
        await operations.record(work, task, operation, actor, "looked_up", data, result=result)


def _log(work: Work, operation: OperationRow, lookup: LookupRecord) -> bool:
    """Whether this differs from what the same party last found. "Not found", however often, is one fact."""
    work.db.save(operation)
    last = next((earlier for earlier in reversed(operation.lookups) if earlier.by == lookup.by), None)
    if last and (last.finding, last.send) == (lookup.finding, lookup.send):
        last.at, last.times = lookup.at, last.times + 1
        return False
    operation.lookups = [*operation.lookups, lookup][-_LOOKUPS_KEPT:]
    return True
