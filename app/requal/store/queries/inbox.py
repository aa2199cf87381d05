"""What awaits one principal, oldest first. Nobody decides what is their own."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, Self, TypeVar

from requal.rules import search
from requal.store.database.session import Found, Paging, Session
from requal.store.queries.tasks import MATCHES
from requal.store.tables.base import Row
from requal.store.tables.grants import GrantRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.questions import QuestionRow
from requal.store.tables.tasks import TaskRow

R = TypeVar("R", bound=Row)

# One that its target has received is a person's business only once it has been escalated.
_IN_DOUBT = "state = 'unknown' OR state = 'received' AND escalate_at IS NULL"
# How a condition on tasks applies to each kind of row. As a subquery, it reads only the tasks that wait.
_OF_ITS_TASK = "SELECT {} FROM tasks WHERE workspace = $1 AND id = task_id"
_OF_TASKS: dict[type[Row], str] = {
    TaskRow: "{}",
    OperationRow: _OF_ITS_TASK,
    QuestionRow: _OF_ITS_TASK,
    GrantRow: f"""SELECT bool_or(({_OF_ITS_TASK}))
                  FROM (SELECT json_array_elements(tasks) ->> 'task' AS task_id) pins""",
}


@dataclass(frozen=True)
class Selection(Generic[R]):
    row_type: type[R]
    filters: dict[str, Any]
    order: str = "uid"

    async def page(self, db: Session, paging: Paging) -> Found[R]:
        return await db.page(self.row_type, paging, self.filters, order=self.order, newest_first=False)

    async def count(self, db: Session) -> int:
        return await db.count(self.row_type, self.filters)

    def of_tasks(self, queue: str | None, words: str | None) -> Self:
        about = _OF_TASKS[self.row_type].format
        in_queue = about("queue = {}")
        if self.row_type is GrantRow:
            in_queue = f"({in_queue}) OR (scope -> 'queues')::jsonb ? {{}}"
        filters = {in_queue: queue, about(MATCHES): words and search.patterns(words)}
        return replace(self, filters=self.filters | filters)


def pending_grants(approver: str) -> Selection[GrantRow]:
    return Selection(GrantRow, {"state = 'pending' AND requested_by <> {}": approver}, "id")


def held_grants(grantee: str, now: datetime) -> Selection[GrantRow]:
    return Selection(
        GrantRow, {"state = 'effective' AND grantee = {}": grantee, "expires_at > {}": now}, "id"
    )


def proposed_operations(names: list[str], *, also_unknown: bool = True) -> Selection[OperationRow]:
    """`names` are the approver's own, then those of its groups."""
    filters = {
        "approval = 'awaiting_approval' AND {} <> ALL(proposed_by)": names[0],
        "NOT EXISTS (SELECT FROM json_array_elements(approvals) a WHERE a ->> 'by' = {})": names[0],
        _admitted_by("r -> 'missing' <> '0'"): names,
        f"NOT (({_IN_DOUBT}) AND ({_may_resolve()}))": not also_unknown and names,
    }
    return Selection(OperationRow, filters)


def unknown_operations(names: list[str]) -> Selection[OperationRow]:
    return Selection(
        OperationRow, {_IN_DOUBT: True, "{} <> ALL(proposed_by)": names[0], _may_resolve(): names}
    )


def open_questions(approver: str) -> Selection[QuestionRow]:
    return Selection(QuestionRow, {"state = 'open' AND asked_by <> {}": approver})


def tasks_in_review(reviewer: str) -> Selection[TaskRow]:
    filters = {
        "state = 'review' AND review = 'required'": True,
        "NOT EXISTS (SELECT FROM reports r WHERE r.id = report_id AND r.reported_by = {})": reviewer,
    }
    return Selection(TaskRow, filters)


def _may_resolve() -> str:
    return _admitted_by("r -> 'approvers' <> '[]'")


def _admitted_by(which: str) -> str:
    """Some such rule of the operation admits one of the names, or it has no such rule."""
    return f"""SELECT coalesce(bool_or(r -> 'approvers' = '[]' OR r -> 'approvers' ?| {{}}), true)
               FROM jsonb_array_elements(rules::jsonb) r WHERE {which}"""
