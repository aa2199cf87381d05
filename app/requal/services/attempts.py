"""Reading attempts, and handing a task back without spending a retry."""

from requal.contract.attempts import AttemptRecord, Until, Yield
from requal.contract.base import Page
from requal.contract.errors import not_found, refusal
from requal.contract.tasks import Task
from requal.services import fencing, lifecycle, views
from requal.services.callers import Caller
from requal.services.paging import number_cursor
from requal.services.work import Work
from requal.store import attempts as store
from requal.store import reports
from requal.store.session import Paging
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.questions import QuestionRow
from requal.store.tables.releases import ReleaseRow
from requal.store.tables.tasks import TaskRow


async def hand_back(work: Work, caller: Caller, attempt_id: str, given: Yield) -> Task:
    task, attempt = held = await fencing.lock_own(work, caller, attempt_id)
    fencing.require_working(work, held)
    if task.yields >= task.max_yields:
        raise refusal(
            "limit_reached", f"Task {task.id!r} has had its {task.max_yields} yields. Finish, or fail."
        )
    operation_id, question_id = await _still_undecided(work, task, given.until)

    lifecycle.end_attempt(work, task, attempt, "yielded", "unknown" if given.abandoned else None)
    attempt.confirmed = not given.abandoned
    lifecycle.keep_checkpoint(work, attempt, given.checkpoint)
    lifecycle.return_to_inbox(work, task, "yield", "continuation", attempt.id)
    task.yields += 1
    task.until_operation, task.until_question = operation_id, question_id
    data = {"attempt_id": attempt.id, "until": operation_id or question_id, "abandoned": given.abandoned}
    lifecycle.record(work, task, caller.name, "task.yielded", data, checkpoint=given.checkpoint)
    work.saw(attempt.claimant, attempt.node, attempt.queue)
    return await views.task(work, task)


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
    if until is None:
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
