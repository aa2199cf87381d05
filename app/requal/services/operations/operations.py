"""Reading operations, and the one step by which any change to one is recorded."""

from dataclasses import replace
from functools import partial
from typing import Any

from requal.contract.base import Page
from requal.contract.operations import Operation
from requal.contract.reports import Error
from requal.contract.states import OperationState
from requal.rules import approvals, connections, sends
from requal.rules import operations as rules
from requal.rules.ledger import SERVICE
from requal.rules.sends import UNSETTLED, SendRecord
from requal.services.attempts import waiting
from requal.services.operations import judging
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK, LOCK_OR_SKIP, Lock
from requal.store.queries import operations as store
from requal.store.queries import targets
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.targets import TargetRow
from requal.store.tables.tasks import TaskRow

# Each carries its arguments and its result, which may be large.
_PAGE_ITEMS = 100
# How long a lookup or a replay gets to settle an unknown operation before a person is called.
_UNKNOWN_PATIENCE_SECONDS = 60
# What the target has received may take its time, but not for ever.
_RECEIVED_PATIENCE_SECONDS = 3_600


async def lock(work: Work, operation_id: str) -> tuple[TaskRow, OperationRow]:
    task = await work.db.require(TaskRow, (await work.db.require(OperationRow, operation_id)).task_id, LOCK)
    return task, await work.db.require(OperationRow, operation_id, LOCK)


async def lock_many(
    work: Work, ids: list[str], how: Lock = LOCK_OR_SKIP
) -> list[tuple[TaskRow, OperationRow]]:
    found = await work.db.by_id(OperationRow, ids)
    tasks = await work.db.by_id(TaskRow, [row.task_id for row in found.values()], how)
    rows = await work.db.by_id(OperationRow, [row.id for row in found.values() if row.task_id in tasks], how)
    return [(tasks[row.task_id], row) for row in rows.values()]


async def record(
    work: Work,
    task: TaskRow,
    operation: OperationRow,
    actor: str,
    verb: str,
    data: dict[str, Any],
    **payload: Any,
) -> None:
    """Work out the state from the approval and the sends, and keep the task in step with it."""
    before, after = operation.state, rules.state_of(operation.approval, operation.sends)
    operation.state, operation.updated_at = after, work.now
    task.unsettled += (after in UNSETTLED) - (before in UNSETTLED)
    if after != before:
        await _plan_follow_up(work, operation)
    if before in UNSETTLED and after not in UNSETTLED:
        _resume(work, task, operation)
    if operation.approval == "awaiting_approval" and after in ("received", "succeeded", "failed"):
        # An earlier send got through after all, so there is nothing left to approve or to wait for.
        operation.approval = "expired"
        await waiting.end(work, task, operation.id)
    usable = operation.approval == "approved" and after not in ("succeeded", "failed")
    operation.expire_at = operation.approval_expires_at if usable else None
    if operation.approval == "awaiting_approval":
        operation.expire_at = approvals.first_expiry(operation.approvals)
    await judging.recount(work, operation)
    work.db.save(operation)
    facts = {"operation_id": operation.id, "operation_state": after, **data}
    lifecycle.record(work, task, actor, f"operation.{verb}", facts, **payload)
    if lifecycle.waive_if_clear(work, task):
        lifecycle.record(work, task, SERVICE, "task.waived", {"report_id": task.report_id})


def _resume(work: Work, task: TaskRow, operation: OperationRow) -> None:
    """The operation has just been settled, so its task must neither wait for it nor say that it does."""
    awaited = operation.sends[-1].awaited_by == task.attempt_id
    if task.state == "inbox":
        if awaited and task.authority_kind == "continuation":
            task.not_before = sends.retry_at(operation.sends, work.now)
        task.ready_at = max(filter(None, [work.now, task.not_before, task.ending_due_at]))
    elif awaited and task.state == "failed" and task.error:
        was = f"Attempt {task.attempt} failed while operation {operation.id} was unsettled"
        now = f"That has since been settled as {operation.state}. The attempt's report has its own error."
        task.error = Error(kind=task.error.kind, message=f"{was}. {now}")


async def _plan_follow_up(work: Work, operation: OperationRow) -> None:
    operation.polls, operation.poll_at, operation.escalate_at = 0, None, None
    if operation.state == "unknown":
        target = await targets.find(work.db, operation.target)
        may_settle_itself = target and (target.lookup_url or target.replay_window_seconds or target.evidence)
        operation.poll_at = work.now
        operation.escalate_at = work.after(_UNKNOWN_PATIENCE_SECONDS if may_settle_itself else 0)
    elif operation.state == "received":
        operation.poll_at, operation.escalate_at = work.now, work.after(_RECEIVED_PATIENCE_SECONDS)
    elif operation.state == "in_flight":
        operation.escalate_at = operation.sends[-1].due_at


async def replay_window(work: Work, operation: OperationRow) -> int | None:
    target = await targets.find(work.db, operation.target) if operation.state == "unknown" else None
    return replay_window_at(target, operation)


def replay_window_at(target: TargetRow | None, operation: OperationRow) -> int | None:
    """None if the target has been connected otherwise since Requal sent this."""
    if target is None or not operation.sends:
        return None
    return target.replay_window_seconds if went_to(target, operation.sends[-1]) else None


def went_to(target: TargetRow, send: SendRecord) -> bool:
    """As it is connected now. Otherwise its promises are about some other place than the send's."""
    return send.destination in (None, connections.destination(target.connection, target.idempotency_header))


async def show_all(work: Work, rows: list[OperationRow]) -> list[Operation]:
    registered = await targets.by_name(
        work.db, [row.target for row in rows if row.state == "unknown" or row.needs]
    )
    shown = [Operation.model_validate(row) for row in rows]
    for operation, row in zip(shown, rows, strict=True):
        operation.approval = rules.approval_at(row, work.now)
        operation.state = rules.state_of(operation.approval, row.sends)
        if (target := registered.get(row.target)) and row.needs:
            operation.target_set_at = target.set_at
        window = replay_window_at(target, row)
        operation.replayable = sends.may_replay(row.sends, window, work.now)
        if retry_at := sends.retry_at(row.sends, work.now):
            operation.retry_after_seconds = (retry_at - work.now).total_seconds()
    return shown


async def show(work: Work, row: OperationRow) -> Operation:
    return (await show_all(work, [row]))[0]


async def show_to(work: Work, attempt: AttemptRow, row: OperationRow) -> Operation:
    """Notes whether the answer leaves this attempt waiting. If it then fails, that counts as a yield."""
    waits = row.state in UNSETTLED or sends.retry_at(row.sends, work.now)
    awaited_by = attempt.id if waits else None
    if row.sends and attempt.ending is None and row.sends[-1].awaited_by != awaited_by:
        row.sends[-1].awaited_by = awaited_by
        work.db.save(row)
    return await show(work, row)


async def watch(core: Core, caller: Caller, operation_id: str, seconds: float) -> Operation:
    """A long poll for a person's decision."""
    topics, look = [Topics.decisions(caller.workspace)], partial(core.read, caller, get, operation_id)
    return await core.signals.wait_for(
        topics, seconds, look, lambda found: found.approval != "awaiting_approval"
    )


async def get(work: Work, caller: Caller, operation_id: str) -> Operation:
    row = await work.db.require(OperationRow, operation_id)
    caller.require_reader(row.task_id)
    return await show(work, row)


async def search(
    work: Work, caller: Caller, task_id: str | None, states: list[OperationState], paging: Paging
) -> Page[Operation]:
    caller.require_reader(task_id)
    paging = replace(paging, limit=min(paging.limit, _PAGE_ITEMS))
    rows, cursor = await store.page(work.db, task_id, states, paging)
    return Page(items=await show_all(work, rows), next_cursor=cursor)
