"""All that awaits one caller: only what their roles let them decide, and nothing of their own."""

from typing import Any, TypeVar

from requal.contract.inbox import AwaitedReview, Inbox
from requal.contract.questions import Question
from requal.contract.reports import ReportSummary
from requal.services import grants, operations
from requal.services.callers import Caller
from requal.services.paging import Paging
from requal.services.work import Work
from requal.store import reports
from requal.store.tables.base import Row
from requal.store.tables.grants import GrantRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.questions import QuestionRow
from requal.store.tables.tasks import TaskRow

R = TypeVar("R", bound=Row)

# One that its target has received is a person's business only once it has been escalated.
_IN_DOUBT = "state = 'unknown' OR state = 'received' AND escalate_at IS NULL"


async def awaiting(work: Work, caller: Caller, limit: int) -> Inbox:
    caller.require_reader()
    inbox, me = Inbox(), caller.name

    async def oldest(row_type: type[R], order: str, filters: dict[str, Any]) -> list[R]:
        rows, cursor = await work.db.page(
            row_type, Paging(limit=limit), filters, order=order, newest_first=False
        )
        inbox.more |= cursor is not None
        return rows

    if caller.may("approver"):
        pending = await oldest(GrantRow, "id", {"state = 'pending' AND requested_by <> {}": me})
        proposed = await oldest(
            OperationRow, "uid", {"approval = 'awaiting_approval' AND {} <> ALL(proposed_by)": me}
        )
        unknown = await oldest(OperationRow, "uid", {_IN_DOUBT: True, "{} <> ALL(proposed_by)": me})
        asked = await oldest(QuestionRow, "uid", {"state = 'open' AND asked_by <> {}": me})
        inbox.grants = [grants.show(work, row) for row in pending]
        inbox.operations = await operations.show_all(work, proposed)
        inbox.unknown_operations = await operations.show_all(work, unknown)
        inbox.questions = [Question.model_validate(row) for row in asked]
    if caller.may("coordinator"):
        held = await oldest(
            GrantRow, "id", {"state = 'effective' AND grantee = {}": me, "expires_at > {}": work.now}
        )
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
