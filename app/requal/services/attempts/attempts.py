"""Reading attempts, and handing a task back without spending a retry."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from requal.contract.attempts import AttemptRecord, Until, Yield
from requal.contract.base import Page
from requal.contract.errors import not_found, refusal
from requal.contract.tasks import Task
from requal.rules import retries, sends
from requal.services.attempts import fencing
from requal.services.attempts.fencing import Held
from requal.services.paging import number_cursor
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import dependencies, lifecycle, views
from requal.store.database.session import Paging
from requal.store.queries import attempts as store
from requal.store.queries import operations, reports, targets
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.questions import QuestionRow
from requal.store.tables.releases import ReleaseRow
from requal.store.tables.tasks import TaskRow


async def hand_back(work: Work, caller: Caller, attempt_id: str, given: Yield) -> Task:
    task, attempt = held = await fencing.lock_own(work, caller, attempt_id)
    fencing.require_working(work, held)
    if task.yields >= task.max_yields and not attempt.over_budget:
        raise refusal(
            "limit_reached", f"Task {task.id!r} has had its {task.max_yields} yields. Finish, or fail."
        )
    operation_id, question_id = await _still_undecided(work, task, given.until)
    # Only for the operation that it names: a worker that is shutting down yields too.
    named = given.until.operation if given.until and not operation_id else None
    not_before = (await pauses(work, [task], lambda row: row.id == named)).get(task.id) if named else None

    lifecycle.keep_checkpoint(work, attempt, given.checkpoint)
    data: dict[str, Any] = {"until": operation_id or question_id, "abandoned": given.abandoned}
    if given.until and given.until.children:
        data["children"] = await dependencies.await_children(work, task)
    end_as_yielded(work, held, caller.name, not_before, data, checkpoint=given.checkpoint)
    task.until_operation, task.until_question = operation_id, question_id
    return await views.task(work, task)


def end_as_yielded(
    work: Work, held: Held, actor: str, not_before: datetime | None, data: dict[str, Any], **payload: Any
) -> None:
    task, attempt = held
    lifecycle.end_attempt(work, task, attempt, "yielded", "unknown" if data["abandoned"] else None)
    attempt.confirmed = not data["abandoned"]
    lifecycle.return_to_inbox(work, task, "yield", "continuation", attempt.id, not_before)
    task.yields += not attempt.over_budget
    if attempt.over_budget:
        data = {**data, "over_budget": True}
    lifecycle.record(work, task, actor, "task.yielded", {"attempt_id": attempt.id, **data}, **payload)
    work.saw(attempt.claimant, attempt.node, attempt.queue)


def end_over_budget(work: Work, held: Held, actor: str, *, confirmed: bool) -> None:
    """It spends no retry, so that to raise the budget is all that a person has to do."""
    task, attempt = held
    if task.external:  # nobody could go on with it, and in the inbox it would keep later runs out
        lifecycle.move(work, task, "interrupt")
        lifecycle.cut_short(work, task, attempt, actor, "stopped")
        attempt.confirmed, task.ending_due_at = confirmed, None
    else:
        end_as_yielded(work, held, actor, None, {"until": None, "abandoned": not confirmed})


async def pauses(
    work: Work, tasks: list[TaskRow], counts: Callable[[OperationRow], bool]
) -> dict[str, datetime | None]:
    """By id, the tasks whose attempt was left waiting for an operation, each with the time to try again.

    None where the gate alone decides, by holding the task until its unknown operation is settled.
    """
    awaited = [row for row in await operations.awaited(work.db, tasks) if counts(row)]
    registered = await targets.by_name(work.db, [row.target for row in awaited])
    replay_safe = {name for name, target in registered.items() if target.replay_window_seconds}
    by_id = {task.id: task for task in tasks}
    found: dict[str, datetime | None] = {}
    for row in awaited:
        task, at = by_id[row.task_id], sends.retry_at(row.sends, work.now)
        # A later attempt can follow these up by itself, with a lookup or a replay.
        if at is None and (
            row.state == "received" or (row.state in sends.UNSETTLED and row.target in replay_safe)
        ):
            times = task.yields + 1 if row.state == "received" else row.send
            at = work.now + retries.backoff(times, max(task.backoff_seconds, 1))
        found[task.id] = max(filter(None, [at, found.get(task.id)]), default=None)
    return found


async def held_at_gateway(work: Work, failing: list[Held]) -> dict[str, str | None]:
    """By id, the tasks whose attempt the gateway told to wait, each with any operation still undecided.

    An agent behind the gateway need know nothing of yields: told to wait, it fails as on any error. The
    approval may have come before that failure is reported.
    """
    proposers = [attempt for task, attempt in failing if task.operations]
    awaited = await operations.awaiting_or_just_approved(work.db, proposers)
    registered = await targets.by_name(work.db, [row.target for row in awaited])
    found: dict[str, str | None] = {}
    for row in awaited:
        if row.target in registered and registered[row.target].connection:
            found[row.task_id] = row.id if row.approval == "awaiting_approval" else found.get(row.task_id)
    return found


async def get(work: Work, caller: Caller, attempt_id: str) -> AttemptRecord:
    attempt = await work.db.require(AttemptRow, attempt_id)
    caller.require_reader(attempt.task_id)
    return (await _records(work, [attempt]))[0]


async def of_task(work: Work, caller: Caller, task_id: str, paging: Paging) -> Page[AttemptRecord]:
    """The latest first."""
    caller.require_reader(task_id)
    await work.db.require(TaskRow, task_id)
    rows = await store.of_tasks(work.db, [task_id], paging.limit, before=number_cursor(paging))
    cursor = str(rows[0].number) if rows and rows[0].number > 1 else None
    return Page(items=await _records(work, rows[::-1]), next_cursor=cursor)


async def _still_undecided(work: Work, task: TaskRow, until: Until | None) -> tuple[str | None, str | None]:
    """What was decided just before the yield must not be waited for."""
    if until is None or until.children:
        return None, None
    awaited: OperationRow | QuestionRow
    if until.operation:
        awaited = await work.db.require(OperationRow, until.operation)
        undecided = awaited.approval == "awaiting_approval"
    else:
        awaited = await work.db.require(QuestionRow, until.question or "")
        undecided = awaited.state == "open"
    if awaited.task_id != task.id:
        raise not_found("operation or question of this task with the id", awaited.id)
    return (until.operation, until.question) if undecided else (None, None)


async def _records(work: Work, attempts: list[AttemptRow]) -> list[AttemptRecord]:
    releases = await work.db.by_id(ReleaseRow, [attempt.release_id for attempt in attempts])
    filed = await reports.of_attempts(work.db, [attempt.id for attempt in attempts])
    reviews = await reports.reviews_of(work.db, [report.id for report in filed.values()])
    return [
        AttemptRecord.model_validate(
            {
                **vars(attempt),
                "release": releases[attempt.release_id],
                "report": (report := filed.get(attempt.id)),
                "review": report and reviews.get(report.id),
            }
        )
        for attempt in attempts
    ]
