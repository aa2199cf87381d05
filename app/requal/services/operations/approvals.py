"""Proposing an operation, and deciding whether it may be tried. Nothing here says that it happened."""

from requal.contract import limits
from requal.contract.errors import refusal
from requal.contract.operations import Approval, Denial, Operation, Proposal
from requal.contract.states import ApprovalState, PolicyDecision
from requal.rules import decisions, permissions, sends
from requal.rules import operations as rules
from requal.rules import policies as policy
from requal.rules.ledger import SERVICE
from requal.rules.moves import STOP_STATES
from requal.services.attempts import fencing, waiting
from requal.services.attempts.fencing import Held
from requal.services.operations import operations
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import operations as store
from requal.store.queries import policies, principals
from requal.store.tables.operations import OperationRow
from requal.store.tables.tasks import TaskRow

_BY_POLICY: dict[PolicyDecision, ApprovalState] = {
    "allow": "approved",
    "approve": "awaiting_approval",
    "forbid": "denied",
}


async def propose(work: Work, caller: Caller, attempt_id: str, given: Proposal) -> Operation:
    task, attempt = held = await fencing.lock_own(work, caller, attempt_id)
    fencing.require_working(work, held)
    operation_id, digest = rules.derived_id("op", task.uid, given.key), rules.digest_of(given)
    operation = (await work.db.by_id(OperationRow, [operation_id], LOCK)).get(operation_id)
    if operation and operation.digest != digest:
        raise refusal(
            "key_reused", f"Operation {operation.id} has this key, with other contents. Use a new key."
        )
    if operation is None or await _is_sendable(work, operation):
        await require_access(work, task)
        operation = operation or _create(work, held, operation_id, digest, given)
        await _seek_approval(work, held, operation)
        if operation.approval == "awaiting_approval":
            waiting.start(work, attempt, operation.id)
    return await operations.show_to(work, attempt, operation)


async def approve(work: Work, caller: Caller, operation_id: str, given: Approval) -> Operation:
    task, operation = await _lock_to_decide(work, caller, operation_id)
    if given.digest != operation.digest:
        raise refusal(
            "digest_mismatch", f"That is not the digest of operation {operation.id}. Read it again."
        )
    if operation.approval != "awaiting_approval":
        raise refusal(
            "already_decided", f"Operation {operation.id} awaits no approval: {rules.describe(operation)}."
        )
    rules.check_same_send(operation, given.send)
    await _decide(work, task, operation, "approved", caller.name, given.reason)
    operation.approval_expires_at = work.after(given.ttl_seconds)
    data = {"digest": operation.digest, "ttl_seconds": given.ttl_seconds}
    await operations.record(work, task, operation, caller.name, "approved", data, reason=given.reason)
    return await operations.show(work, operation)


async def deny(work: Work, caller: Caller, operation_id: str, given: Denial) -> Operation:
    """Also takes back an approval, for as long as that could still lead to a send."""
    task, operation = await _lock_to_decide(work, caller, operation_id)
    if operation.approval == "denied" or operation.state in ("in_flight", "received", "succeeded", "failed"):
        raise refusal(
            "already_decided",
            f"It is too late to deny operation {operation.id}: {rules.describe(operation)}.",
        )
    rules.check_same_send(operation, given.send)
    seen = given.approval or (None if given.send is None else "awaiting_approval")
    if operation.approval == "approved" and seen not in (None, "approved"):
        how = f"it was approved by {operation.decided_by or 'policy'}, and a denial would take that back"
        raise decisions.changed(f"Operation {operation.id}", how)
    await _decide(work, task, operation, "denied", caller.name, given.reason)
    await operations.record(work, task, operation, caller.name, "denied", {}, reason=given.reason)
    return await operations.show(work, operation)


async def expire_for(work: Work, tasks: list[TaskRow]) -> None:
    by_id = {task.id: task for task in tasks}
    for operation in await store.lock_approvable(work.db, tasks):
        if operation.approval != "expired" and operation.state not in ("succeeded", "failed"):
            await _expire(work, by_id[operation.task_id], operation)


async def sweep_expired(work: Work, operation_ids: list[str]) -> None:
    for task, operation in await operations.lock_many(work, operation_ids):
        if operation.expire_at is not None and operation.expire_at <= work.now:
            await _expire(work, task, operation)


async def require_access(work: Work, task: TaskRow) -> None:
    access = (await principals.access_by_id(work.db, [task.access_id]))[task.access_id]
    if not permissions.backs(access, task.permission):
        raise refusal(
            "access_revoked",
            f"The access behind task {task.id!r} was revoked or lowered. Only a recovery gives it another.",
        )


async def policy_for(work: Work, operation: OperationRow) -> PolicyDecision:
    return policy.decide(await policies.policies(work.db), operation.target, operation.action)


def refuse_own(caller: Caller, operation: OperationRow) -> None:
    if caller.name in operation.proposed_by:
        raise refusal(
            "self_approval", f"{caller.name} proposed this operation. Another approver must decide."
        )


def _create(work: Work, held: Held, operation_id: str, digest: str, given: Proposal) -> OperationRow:
    task = held.task
    if task.operations >= limits.OPERATIONS_PER_TASK:
        raise refusal("limit_reached", f"Task {task.id!r} has the {task.operations} operations that it may.")
    task.operations += 1
    operation = OperationRow.of(
        given,
        id=operation_id,
        uid=work.new_id("op"),
        workspace=work.workspace,
        task_id=task.id,
        attempt_id=held.attempt.id,
        digest=digest,
        created_at=work.now,
        updated_at=work.now,
    )
    work.db.add(operation)
    return operation


async def _is_sendable(work: Work, operation: OperationRow) -> bool:
    """Nobody is asked to approve a send that `begin` would refuse anyway."""
    if sends.effect_of(operation.sends) in (None, "not_applied"):
        return True
    return sends.may_replay(operation.sends, await operations.replay_window(work, operation), work.now)


async def _seek_approval(work: Work, held: Held, operation: OperationRow) -> None:
    """A person's decision stands while it holds. Otherwise policy is asked again."""
    task, attempt = held
    decision, is_new = await policy_for(work, operation), not operation.proposed_by
    denied_by_person = operation.approval == "denied" and operation.decided_by is not None
    stands = denied_by_person or rules.is_approved_for(operation, decision, attempt.claimant, work.now)
    approval = operation.approval if stands else _BY_POLICY[decision]
    if not is_new and approval == operation.approval and attempt.id == operation.attempt_id:
        return
    asks = approval == "awaiting_approval" and (is_new or approval != operation.approval)
    if not stands:
        reason = "Policy forbids it." if approval == "denied" else None
        await _decide(work, task, operation, approval, None, reason)
    operation.attempt_id = attempt.id
    operation.proposed_by = list(dict.fromkeys([*operation.proposed_by, attempt.claimant]))
    data = {"attempt_id": attempt.id, "digest": operation.digest, "policy": decision, "asks_approval": asks}
    written = operation.model_dump(include={"key", "target", "action", "arguments"}) if is_new else {}
    await operations.record(work, task, operation, attempt.claimant, "proposed", data, **written)


async def _lock_to_decide(work: Work, caller: Caller, operation_id: str) -> tuple[TaskRow, OperationRow]:
    caller.require("approver")
    task, operation = await operations.lock(work, operation_id)
    refuse_own(caller, operation)
    if task.state in STOP_STATES:
        raise refusal("task_stopping", f"Task {task.id!r} is {task.state}, so its approvals have expired.")
    return task, operation


async def _decide(
    work: Work,
    task: TaskRow,
    operation: OperationRow,
    approval: ApprovalState,
    by: str | None,
    reason: str | None,
) -> None:
    was_awaited = operation.approval == "awaiting_approval" and bool(operation.proposed_by)
    if was_awaited and approval != "awaiting_approval":
        await waiting.end(work, task, operation.id)
    operation.approval, operation.approval_expires_at = approval, None
    operation.decided_by, operation.decision_reason = by, reason


async def _expire(work: Work, task: TaskRow, operation: OperationRow) -> None:
    if operation.approval == "awaiting_approval":
        await waiting.end(work, task, operation.id)
    operation.approval = "expired"
    await operations.record(work, task, operation, SERVICE, "expired", {})
