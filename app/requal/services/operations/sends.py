"""The single-use permission to send, and what its sender says came of it."""

from datetime import datetime

from requal.contract.errors import not_found, refusal
from requal.contract.operations import Begin, Operation, SendResult
from requal.rules import operations as rules
from requal.rules import sends as evidence
from requal.rules.ledger import SERVICE
from requal.rules.reports import as_error
from requal.rules.sends import SendRecord
from requal.services.attempts import fencing
from requal.services.attempts.fencing import Held
from requal.services.limits import budgets
from requal.services.operations import approvals, judging, operations
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import operations as store
from requal.store.queries import targets
from requal.store.tables.operations import OperationRow
from requal.store.tables.tasks import TaskRow


async def begin(work: Work, caller: Caller, operation_id: str, given: Begin) -> Operation:
    held, operation = await lock_own(work, caller, operation_id, given.attempt_id)
    await refuse_connected(work, operation)
    await begin_locked(work, held, operation)
    return await operations.show_to(work, held.attempt, operation)


async def begin_locked(
    work: Work,
    held: Held,
    operation: OperationRow,
    due_at: datetime | None = None,
    destination: str | None = None,
) -> None:
    """Everything that was checked at the proposal is checked again: the effect comes next.

    The gateway gives the last two. It commits after a refusal, so that must leave no send half begun.
    """
    task, attempt = held
    fencing.require_working(work, held)
    if work.paused:
        raise refusal("dispatch_paused", "No operation begins after a restore, until an admin resumes.")
    if task.stale:
        raise refusal(
            "task_stale", f"Task {task.id!r} is stale, and begins no operation until it has run again."
        )
    await approvals.require_access(work, task)
    await budgets.require_unspent(work, task)
    rules.check_unsent(operation, await operations.replay_window(work, operation), work.now)
    ruling = await judging.judge(work, task, attempt.claimant, operation, to_spend=True)
    rules.check_allowed(operation, ruling, attempt.claimant, destination, work.now)
    await _refuse_twin(work, operation)

    send = evidence.next_send(operation.id, operation.sends, attempt.id, work.now)
    send.due_at, send.destination = due_at, destination
    operation.sends.append(send)
    judging.spend(work, operation, ruling)
    operation.proposed_by = list(dict.fromkeys([*operation.proposed_by, attempt.claimant]))
    operation.result = operation.error = None
    data = {"attempt_id": attempt.id, "send": send.number, "idempotency_key": send.idempotency_key}
    data["rules"] = [rule.id for rule in ruling.rules]
    if due_at:
        data["gateway"] = True
    await operations.record(work, task, operation, attempt.claimant, "begun", data)


async def record_result(work: Work, caller: Caller, operation_id: str, given: SendResult) -> Operation:
    """Taken even from an attempt that has ended: its worker may be the only one who knows."""
    held, operation = await lock_own(work, caller, operation_id, given.attempt_id)
    await refuse_connected(work, operation)
    await record_locked(work, held, operation, caller.name, given)
    return await operations.show_to(work, held.attempt, operation)


async def record_locked(
    work: Work, held: Held, operation: OperationRow, actor: str, given: SendResult
) -> None:
    send = numbered(operation, given.send)
    if send.attempt_id not in (held.attempt.id, None):  # a restore may have erased whose it was
        raise refusal("wrong_attempt", f"Send {send.number} was another attempt's. Submit a lookup instead.")
    if (state := evidence.after_result(send, given.outcome)) is None:
        code = "operation_settled" if send.state in ("succeeded", "failed") else "operation_unknown"
        raise refusal(
            code, f"Send {send.number} is {send.state}, and its sender's word cannot make it {given.outcome}."
        )
    if state != send.state or not send.answered:
        was_settled = operation.state in ("succeeded", "failed")
        send.state, send.answered, send.error = state, True, as_error(given.error)
        send.retry_at = work.after(given.retry_after_seconds) if given.retry_after_seconds else None
        is_decisive = given.outcome == state == evidence.effect_of(operation.sends)
        if is_decisive and not (was_settled and state == operation.state):
            operation.result, operation.error = given.result, send.error
        data = {"attempt_id": held.attempt.id, "send": send.number, "outcome": given.outcome}
        error = send.error and send.error.model_dump()
        await operations.record(
            work, held.task, operation, actor, "result", data, result=given.result, error=error
        )


async def mark_unanswered_unknown(work: Work) -> None:
    """A send whose attempt has ended with no result may or may not have arrived. Requal's own go on."""
    tasks = {task.id: task for task, _ in work.ended}
    for operation in await store.unsettled(work.db, list(tasks.values()), lock=True):
        for send in operation.sends:
            if send.state == "in_flight" and send.due_at is None:
                await _orphan(work, tasks[operation.task_id], operation, send)


async def mark_overdue_unknown(work: Work, task: TaskRow, operation: OperationRow) -> None:
    for send in operation.sends:
        if send.state == "in_flight" and send.due_at and send.due_at <= work.now:
            await _orphan(work, task, operation, send)


async def refuse_connected(work: Work, operation: OperationRow) -> None:
    """Also once the connection is gone, for what Requal itself has sent."""
    target = await targets.find(work.db, operation.target)
    if (target and target.connection) or any(send.due_at for send in operation.sends):
        raise refusal(
            "gateway_only",
            f"Requal itself sends operation {operation.id}, and records what it sees. "
            f"Post /v1/operations/{operation.id}/send, or call the target through /gateway.",
        )


async def lock_own(
    work: Work, caller: Caller, operation_id: str, attempt_id: str
) -> tuple[Held, OperationRow]:
    held = await fencing.lock_own(work, caller, attempt_id)
    operation = await work.db.require(OperationRow, operation_id, LOCK)
    if operation.task_id != held.task.id:
        raise refusal(
            "wrong_attempt", f"Operation {operation.id} belongs to another task than this attempt does."
        )
    return held, operation


def numbered(operation: OperationRow, number: int) -> SendRecord:
    if not 1 <= number <= len(operation.sends):
        raise not_found(f"send of operation {operation.id} with the number", str(number))
    return operation.sends[number - 1]


async def _orphan(work: Work, task: TaskRow, operation: OperationRow, send: SendRecord) -> None:
    send.state = "unknown"
    await operations.record(work, task, operation, SERVICE, "orphaned", {"send": send.number})


async def _refuse_twin(work: Work, operation: OperationRow) -> None:
    """A model that issues the same call again gives it a new key. The digest still knows it."""
    await work.db.lock_names(operation.digest)
    if twin := await store.unsettled_twin(work.db, operation):
        raise refusal(
            "operation_unsettled",
            f"Operation {twin.id}, of task {twin.task_id!r}, is the same effect and is {twin.state}. "
            "Settle it first.",
        )
