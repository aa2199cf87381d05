"""All that awaits one caller: only what their roles let them decide, and nothing of their own."""

from typing import TypeVar

from requal.contract.inbox import AwaitedReview, Inbox
from requal.contract.questions import Question
from requal.contract.reports import ReportSummary
from requal.services.access.principals import names_of
from requal.services.operations import operations
from requal.services.paging import Paging
from requal.services.recovery import grants
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import Found
from requal.store.queries import inbox as store
from requal.store.queries import reports
from requal.store.tables.base import Row
from requal.store.tables.tasks import TaskRow

R = TypeVar("R", bound=Row)


async def awaiting(work: Work, caller: Caller, limit: int) -> Inbox:
    caller.require_reader()
    inbox, db, me, paging = Inbox(), work.db, caller.name, Paging(limit=limit)

    def listed(found: Found[R]) -> list[R]:
        rows, cursor = found
        inbox.more |= cursor is not None
        return rows

    if caller.may("approver"):
        pending = listed(await store.pending_grants(db, me, paging))
        names = await names_of(work, caller)
        proposed = listed(await store.proposed_operations(db, names, paging))
        unknown = listed(await store.unknown_operations(db, names, paging))
        asked = listed(await store.open_questions(db, me, paging))
        inbox.grants = [grants.show(work, row) for row in pending]
        inbox.operations = await operations.show_all(work, proposed)
        inbox.unknown_operations = await operations.show_all(work, unknown)
        inbox.questions = [Question.model_validate(row) for row in asked]
    if caller.may("coordinator"):
        held = listed(await store.held_grants(db, me, work.now, paging))
        inbox.held_grants = [grants.show(work, row) for row in held]
    if caller.may("reviewer"):
        reviews = await _reviews(work, me, limit + 1)
        inbox.reviews, inbox.more = reviews[:limit], inbox.more or len(reviews) > limit
    return inbox


async def _reviews(work: Work, reviewer: str, most: int) -> list[AwaitedReview]:
    filed = await reports.awaiting_review(work.db, reviewer, most)
    tasks = await work.db.by_id(TaskRow, [report.task_id for report in filed])
    return [
        AwaitedReview(
            title=tasks[report.task_id].title,
            stale=tasks[report.task_id].stale,
            report=ReportSummary.model_validate(report),
        )
        for report in filed
    ]
