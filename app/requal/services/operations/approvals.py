"""Proposing an operation, and deciding whether it may be tried. Nothing here says that it happened."""

from requal.contract import limits
from requal.contract.errors import Refused, refusal
from requal.contract.operations import Approval, Denial, Operation, Proposal
from requal.contract.states import ApprovalState
from requal.rules import approvals, connections, decisions, permissions, sends
from requal.rules import operations as rules
from requal.rules.approvals import ApprovalRecord
from requal.rules.ledger import SERVICE
from requal.rules.moves import STOP_STATES
from requal.rules.policies import Ruling
from requal.services.access.principals import names_of
from requal.services.attempts import fencing, waiting
from requal.services.attempts.fencing import Held
from requal.services.operations import judging, operations
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import operations as store
from requal.store.queries import principals, targets
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.targets import TargetRow
from requal.store.tables.tasks import TaskRow


async def propose(work: Work, caller: Caller, attempt_id: str, given: Proposal) -> Operation:
    held = await fencing.lock_own(work, caller, attempt_id)
    return await operations.show_to(work, held.attempt, await propose_locked(work, held, given))


async def propose_locked(work: Work, held: Held, given: Proposal) -> OperationRow:
    task, attempt = held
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
    return operation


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
    target = await targets.find(work.db, operation.target)
    if "target_set_at" in given.model_fields_set and given.target_set_at != (target and target.set_at):
        how = f"set again{decisions.signed(target.set_by, target.set_at)}" if target else "removed"
        raise decisions.changed(f"Operation {operation.id}", f"its target was {how}")
    await review_needs(work, task, operation, target)
    needs, names = approvals.needs(operation.rules), await names_of(work, caller)
    if not approvals.suffice(operation.rules, operation.approvals):
        if any(one.by == caller.name for one in operation.approvals):
            raise refusal("already_decided", f"You have approved operation {operation.id}. It needs {needs}.")
        if not approvals.may_approve(operation.rules, names):
            raise refusal("not_an_approver", f"Operation {operation.id} needs {needs}.")
    mine = ApprovalRecord(
        by=caller.name,
        groups=names[1:],
        reason=given.reason,
        expires_at=work.after(given.ttl_seconds),
        destination=_destination(target),
    )
    operation.approvals = [*(one for one in operation.approvals if one.by != mine.by), mine]
    data = {"digest": operation.digest, "ttl_seconds": given.ttl_seconds}
    if not await _approve_if_enough(work, task, operation):
        data["asks_approval"] = True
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
    if operation.approval == "awaiting_approval":
        await review_needs(work, task, operation, await targets.find(work.db, operation.target))
    if not approvals.may_deny(operation.rules, await names_of(work, caller)):
        raise _left_to_others(operation)
    await _decide(work, task, operation, "denied", caller.name, given.reason)
    await operations.record(work, task, operation, caller.name, "denied", {}, reason=given.reason)
    return await operations.show(work, operation)


async def expire_for(work: Work, tasks: list[TaskRow]) -> None:
    by_id = {task.id: task for task in tasks}
    for operation in await store.lock_approvable(work.db, tasks):
        if operation.approval != "expired" and operation.state not in ("succeeded", "failed"):
            operation.approvals = []
            await _expire(work, by_id[operation.task_id], operation)


async def sweep_expired(work: Work, operation_ids: list[str]) -> None:
    for task, operation in await operations.lock_many(work, operation_ids):
        if operation.expire_at is None or operation.expire_at > work.now:
            continue
        if operation.approval == "awaiting_approval":
            await _reconsider(work, task, operation)
        else:
            await _expire(work, task, operation)


async def require_access(work: Work, task: TaskRow) -> None:
    access = (await principals.access_by_id(work.db, [task.access_id]))[task.access_id]
    if not permissions.backs(access, task.permission):
        raise refusal(
            "access_revoked",
            f"The access behind task {task.id!r} was revoked or lowered. Only a recovery gives it another.",
        )


async def require_resolver(work: Work, caller: Caller, operation: OperationRow) -> None:
    _refuse_own(caller, operation)
    if not approvals.may_resolve(operation.rules, await names_of(work, caller)):
        raise _left_to_others(operation)


def void_if_shared(operation: OperationRow) -> None:
    """One person's word that nothing was applied must not let through again what several approved."""
    if len(operation.approvals) > 1 and operation.approval == "approved":
        operation.approval, operation.approvals = "expired", []


def _refuse_own(caller: Caller, operation: OperationRow) -> None:
    if caller.name in operation.proposed_by:
        raise refusal(
            "self_approval", f"{caller.name} proposed this operation. Another approver must decide."
        )


def _left_to_others(operation: OperationRow) -> Refused:
    who = approvals.named(operation.rules)
    return refusal("not_an_approver", f"Policy leaves operation {operation.id} to {who}.")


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
    ruling = await judging.judge(work, task, attempt.claimant, operation)
    is_new, before = not operation.proposed_by, _standing(operation)
    denied_by_person = operation.approval == "denied" and operation.decided_by is not None
    destination = _destination(await targets.find(work.db, operation.target) if operation.approvals else None)
    stands = denied_by_person or rules.is_approved_for(
        operation, ruling, attempt.claimant, destination, work.now
    )
    proposers = list(dict.fromkeys([*operation.proposed_by, attempt.claimant]))
    if not stands:
        operation.approvals = approvals.holding(operation.approvals, proposers, destination, work.now)
        await _follow(work, task, operation, ruling)
    is_news = is_new or before != _standing(operation)
    if not is_news and attempt.id == operation.attempt_id:
        return
    operation.attempt_id, operation.proposed_by = attempt.id, proposers
    asks = operation.approval == "awaiting_approval" and is_news
    data = {
        "attempt_id": attempt.id,
        "digest": operation.digest,
        "policy": ruling.decision,
        "asks_approval": asks,
        "rules": [rule.id for rule in ruling.rules],
    }
    written = operation.model_dump(include={"key", "target", "action", "arguments"}) if is_new else {}
    await operations.record(work, task, operation, attempt.claimant, "proposed", data, **written)


async def _follow(work: Work, task: TaskRow, operation: OperationRow, ruling: Ruling) -> None:
    if ruling.decision == "forbid":
        operation.approvals = []
    operation.rules = approvals.tally(ruling.rules, operation.approvals)
    if ruling.objection:
        await _decide(work, task, operation, "denied", None, ruling.objection)
    elif ruling.decision == "allow":
        await _decide(work, task, operation, "approved", None, None)
    elif not await _approve_if_enough(work, task, operation):
        await _decide(work, task, operation, "awaiting_approval", None, None)


async def _reconsider(work: Work, task: TaskRow, operation: OperationRow) -> None:
    """The rules have changed, or an approval has run out, while it waited for others."""
    before = _standing(operation)
    await review_needs(work, task, operation, await targets.find(work.db, operation.target))
    is_approved = await _approve_if_enough(work, task, operation)
    if before != _standing(operation):
        data = {"asks_approval": not is_approved, "rules": [rule.id for rule in operation.rules]}
        await operations.record(work, task, operation, SERVICE, "reconsidered", data)
    else:
        operation.expire_at = approvals.first_expiry(operation.approvals)
        work.db.save(operation)


async def review_needs(
    work: Work, task: TaskRow, operation: OperationRow, target: TargetRow | None
) -> Ruling:
    """Bring up to date who is needed. Only a proposal turns a wait into an `allow` or a `forbid`."""
    proposer = (await work.db.require(AttemptRow, operation.attempt_id)).claimant
    ruling = await judging.judge(work, task, proposer, operation)
    destination = _destination(target)
    operation.approvals = approvals.holding(operation.approvals, operation.proposed_by, destination, work.now)
    asking = [rule for rule in ruling.rules if rule.decision == "approve"]
    operation.rules = approvals.tally(asking, operation.approvals)
    return ruling


def _destination(target: TargetRow | None) -> str | None:
    return connections.destination(target.connection, target.idempotency_header) if target else None


def _standing(operation: OperationRow) -> object:
    return operation.approval, approvals.outstanding(operation.rules)


async def _approve_if_enough(work: Work, task: TaskRow, operation: OperationRow) -> bool:
    operation.rules = approvals.tally(operation.rules, operation.approvals)
    if not approvals.suffice(operation.rules, operation.approvals):
        return False
    last = operation.approvals[-1]
    await _decide(work, task, operation, "approved", last.by, last.reason)
    operation.approval_expires_at = approvals.first_expiry(operation.approvals)
    return True


async def _lock_to_decide(work: Work, caller: Caller, operation_id: str) -> tuple[TaskRow, OperationRow]:
    caller.require("approver")
    task, operation = await operations.lock(work, operation_id)
    _refuse_own(caller, operation)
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
