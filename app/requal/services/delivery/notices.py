"""Telling channels of what awaits a person, and a grantee of its grant, from this transaction's events."""

from collections.abc import Iterator
from typing import NamedTuple

from requal.contract.states import ChannelTopic
from requal.rules import grants
from requal.services.delivery import outbox
from requal.services.delivery.outbox import Content
from requal.services.runtime.work import Work
from requal.store.queries import endpoints
from requal.store.tables.grants import GrantRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.questions import QuestionRow
from requal.store.tables.tasks import TaskRow

# A grant's event, and the state that makes it news: an admin's own grant is requested, and spent, at once.
_GRANT_NEWS = {
    "grant.requested": ("pending", "awaits approval"),
    "grant.approved": ("effective", "is in effect"),
    "grant.denied": ("denied", "was denied"),
    "grant.revoked": ("revoked", "was revoked"),
    "grant.expired": ("expired", "has expired"),
    "grant.suspended": ("effective", "has suspended itself"),
}
_OF_A_GRANT = {"id", "state", "grantee", "requested_by", "reason", "actions", "scope", "automatic"}
_TASKS_NAMED = 10


class _Notice(NamedTuple):
    topic: ChannelTopic
    content: Content
    principal: str | None = None


async def announce(work: Work) -> None:
    notices = [*_grants(work), *await _approvals(work), *await _questions(work), *_reviews(work)]
    for channel in await endpoints.channels(work.db) if notices else ():
        for topic, content, principal in notices:
            if topic in channel.topics or (principal is not None and principal == channel.principal):
                outbox.send(work, outbox.add(work, "notice", content, channel=channel.name))


def _grants(work: Work) -> Iterator[_Notice]:
    for grant, kind, _ in work.events:
        state, news = _GRANT_NEWS.get(kind, (None, ""))
        if isinstance(grant, GrantRow) and grant.state == state:
            tasks = [pin.task for pin in grant.tasks]
            covered = f"any task of {grants.describe(grant.scope)}" if grant.scope else _some(tasks)
            when = f", automatically on {', '.join(grant.automatic)}" if grant.automatic else ""
            text = f"To {' or '.join(grant.actions)} {covered}{when}.\n{grant.reason}"
            data = grant.model_dump(include=_OF_A_GRANT)
            title = f"A grant to {grant.grantee} {news}"
            content = Content(kind, title, text, "inbox", {"grant": {**data, "tasks": tasks}})
            yield _Notice("grants", content, grant.grantee)


async def _approvals(work: Work) -> list[_Notice]:
    """The arguments stay out: they may hold what a chat room should not."""
    ids = [data["operation_id"] for _, _, data in work.events if data.get("asks_approval")]
    notices = []
    for operation in (await work.db.by_id(OperationRow, ids)).values():
        if operation.approval == "awaiting_approval":
            title = f"An operation awaits approval: {operation.action} on {operation.target}"
            given = [one.by for one in operation.approvals]
            facts = operation.model_dump(include={"id", "task_id", "target", "action", "digest"})
            data = {"operation": {**facts, "approved_by": given, "needs": operation.needs}}
            so_far = f" Approved so far by {', '.join(given)}." if given else ""
            text = f"Task {operation.task_id} proposes it.{so_far} It needs {operation.needs}."
            notices.append(_Notice("approvals", Content("operation.proposed", title, text, "inbox", data)))
    return notices


async def _questions(work: Work) -> list[_Notice]:
    ids = [data["question_id"] for _, kind, data in work.events if kind == "question.asked"]
    notices = []
    for question in (await work.db.by_id(QuestionRow, ids)).values():
        text = "\n".join([question.text, *(f"- {option}" for option in question.options)])
        data = {"question": question.model_dump(include={"id", "task_id", "text", "options", "asked_by"})}
        content = Content("question.asked", f"Task {question.task_id} has a question", text, "inbox", data)
        notices.append(_Notice("questions", content))
    return notices


def _reviews(work: Work) -> Iterator[_Notice]:
    """One message for all that were reported together, since a batch may hold a thousand."""
    waiting = [
        task
        for task, kind, _ in work.events
        if kind == "task.reported" and isinstance(task, TaskRow)
        if task.state == "review" and task.review == "required"
    ]
    if waiting:
        one = len(waiting) == 1
        title = (
            f"A result awaits review: {waiting[0].title}" if one else f"{len(waiting)} results await review"
        )
        data = {"tasks": [task.model_dump(include={"id", "title", "report_id"}) for task in waiting]}
        text = f"From {_some([task.id for task in waiting])}."
        yield _Notice("reviews", Content("review.awaited", title, text, "inbox", data))


def _some(task_ids: list[str]) -> str:
    more = f" and {len(task_ids) - _TASKS_NAMED} more" if len(task_ids) > _TASKS_NAMED else ""
    return ", ".join(task_ids[:_TASKS_NAMED]) + more
