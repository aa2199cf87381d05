"""All that awaits one caller: only what their roles let them decide, and nothing of their own."""

from typing import Any, Literal, NamedTuple, TypeVar

from requal.contract.base import Label, Name, Request
from requal.contract.inbox import AwaitedReview, Inbox
from requal.contract.questions import Question
from requal.contract.reports import ReportSummary
from requal.services.access.principals import names_of
from requal.services.monitoring import details
from requal.services.operations import operations
from requal.services.paging import Paging, bad_cursor
from requal.services.recovery import grants
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import inbox as store
from requal.store.queries import reports
from requal.store.queries.inbox import Selection
from requal.store.tables.base import Row
from requal.store.tables.tasks import TaskRow

R = TypeVar("R", bound=Row)

Kind = Literal["unknown", "operations", "grants", "questions", "reviews", "held"]


class InboxFilter(Request):
    kind: Kind | None = None
    queue: Name | None = None
    search: Label | None = None
    """Part of a task's id or title."""


class InboxPage(NamedTuple):
    counts: dict[Kind, int]
    """Of every kind, on every page."""
    items: dict[Kind, list[Any]]
    next_cursor: str | None


async def awaiting(work: Work, caller: Caller, limit: int) -> Inbox:
    caller.require_reader()
    inbox, me = Inbox(), caller.name

    async def first(selection: Selection[R]) -> list[R]:
        rows, cursor = await selection.page(work.db, Paging(limit=limit))
        inbox.more |= cursor is not None
        return rows

    if caller.may("approver"):
        names = await names_of(work, caller)
        inbox.grants = [grants.show(work, row) for row in await first(store.pending_grants(me))]
        inbox.operations = await operations.show_all(work, await first(store.proposed_operations(names)))
        inbox.unknown_operations = await operations.show_all(
            work, await first(store.unknown_operations(names))
        )
        inbox.questions = [Question.model_validate(row) for row in await first(store.open_questions(me))]
    if caller.may("coordinator"):
        inbox.held_grants = [grants.show(work, row) for row in await first(store.held_grants(me, work.now))]
    if caller.may("reviewer"):
        inbox.reviews = await _reviews(work, await first(store.tasks_in_review(me)))
    return inbox


async def count(work: Work, caller: Caller) -> int:
    return sum(
        [await one.count(work.db) for one in (await _selections(work, caller, InboxFilter())).values()]
    )


async def page(work: Work, caller: Caller, wanted: InboxFilter, paging: Paging) -> InboxPage:
    """One kind after another, the most pressing first. A cursor is a kind, and a place within it."""
    selections = await _selections(work, caller, wanted)
    counts = {kind: await selection.count(work.db) for kind, selection in selections.items()}
    kinds = [kind for kind in selections if wanted.kind in (None, kind)]
    start, _, after = (paging.cursor or "").partition(":")
    if paging.cursor:
        if start not in kinds:
            raise bad_cursor()
        kinds = kinds[kinds.index(start) :]
    items: dict[Kind, list[Any]] = {}
    for kind in filter(counts.get, kinds):
        if not (room := paging.limit - sum(map(len, items.values()))):
            return InboxPage(counts, items, f"{kind}:")
        rows, cursor = await selections[kind].page(work.db, Paging(after if kind == start else None, room))
        if rows:
            items[kind] = await _shown(work, caller, kind, rows)
        if cursor:
            return InboxPage(counts, items, f"{kind}:{cursor}")
    return InboxPage(counts, items, None)


async def _selections(work: Work, caller: Caller, wanted: InboxFilter) -> dict[Kind, Selection[Any]]:
    """An unknown operation that also awaits the approval of a replay is in the first alone."""
    caller.require_reader()
    found: dict[Kind, Selection[Any]] = {}
    if caller.may("approver"):
        names = await names_of(work, caller)
        found["unknown"] = store.unknown_operations(names)
        found["operations"] = store.proposed_operations(names, also_unknown=False)
        found["grants"] = store.pending_grants(caller.name)
        found["questions"] = store.open_questions(caller.name)
    if caller.may("reviewer"):
        found["reviews"] = store.tasks_in_review(caller.name)
    if caller.may("coordinator"):
        found["held"] = store.held_grants(caller.name, work.now)
    return {kind: selection.of_tasks(wanted.queue, wanted.search) for kind, selection in found.items()}


async def _shown(work: Work, caller: Caller, kind: Kind, rows: list[Any]) -> list[Any]:
    match kind:
        case "unknown" | "operations":
            return await details.of_operations(work, caller, rows)
        case "questions":
            return await details.of_questions(work, caller, rows)
        case "reviews":
            return await details.of_reports(work, caller, [row.report_id for row in rows])
        case "grants" | "held":
            return await details.of_grants(work, caller, rows)


async def _reviews(work: Work, tasks: list[TaskRow]) -> list[AwaitedReview]:
    filed = await reports.of_attempts(work.db, [task.attempt_id for task in tasks if task.attempt_id])
    return [
        AwaitedReview(
            title=task.title,
            stale=task.stale,
            report=ReportSummary.model_validate(filed[task.attempt_id or ""]),
        )
        for task in tasks
    ]
