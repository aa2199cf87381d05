"""Deciding operations, questions, reports and deliveries."""

from functools import partial
from textwrap import shorten

from pydantic import AwareDatetime, Json

from requal.console import next_steps
from requal.console.actions.base import Action, Done, write
from requal.console.forms import Form
from requal.console.visits import Visit, parse
from requal.contract.base import Name, Request
from requal.contract.deliveries import Redelivery, Suppression
from requal.contract.errors import Conflict, refusal
from requal.contract.events import Event
from requal.contract.operations import Approval, Denial, Resolution
from requal.contract.questions import Reply
from requal.contract.reports import ReviewRequest
from requal.contract.states import Decision
from requal.rules.decisions import signed
from requal.services.attempts import reviews
from requal.services.delivery import deliveries
from requal.services.monitoring import details, triage
from requal.services.operations import approvals, lookups, questions
from requal.services.paging import Paging

_EVENTS_SEARCHED = 100
_QUOTED_CHARS = 300
_DECISIONS = {
    "operation.approved": "The operation was approved",
    "operation.denied": "The operation was denied",
    "operation.resolved": "The operation was resolved",
    "question.answered": "The question was answered",
    "task.accepted": "The report was accepted",
    "task.rejected": "The report was rejected",
    "delivery.redelivered": "The result was sent again",
    "delivery.suppressed": "The delivery was given up",
}


class _Choice(Request):
    option: Json[str]  # since a form would change the line breaks in an option


class _Reading(Request):
    """Whose item a form is for, and when it was shown."""

    task: Name
    read_at: AwareDatetime


async def _review(decision: Decision, visit: Visit, report_id: str, form: Form) -> Done | None:
    given = parse(ReviewRequest, {**form.only("comment"), "report_id": report_id, "decision": decision})
    await visit.one(reviews.review, parse(_Reading, form.only("task", "read_at")).task, given)
    (reviewed,) = await visit.read(details.of_reports, [report_id])
    return Done("rejected_finally") if reviewed.task.state == "failed" else None


async def _approve(visit: Visit, operation_id: str, form: Form) -> Done | None:
    given = parse(Approval, {"target_set_at": None, **form.only(*Approval.model_fields)})
    operation = await visit.write(approvals.approve, operation_id, given)
    return Done("partly_approved") if operation.needs else None


async def _resolve(visit: Visit, operation_id: str, form: Form) -> Done:
    await visit.write(lookups.resolve, operation_id, parse(Resolution, form.only(*Resolution.model_fields)))
    step = next_steps.after(await visit.read(details.of_operation, operation_id))
    # Nothing in the inbox would remind anyone of a recovery, so that is offered at once.
    return Done(f"resolved_{step}", visit.url("operations", operation_id) if step == "recover" else None)


async def _answer(visit: Visit, question_id: str, form: Form) -> None:
    given = (
        {"answer": parse(_Choice, form.only("option")).option} if "option" in form else form.only("answer")
    )
    await visit.write(questions.answer, question_id, parse(Reply, given))


def _naming_the_first(action: Action) -> Action:
    """Whoever comes second is told who decided what, when and why."""

    async def run(visit: Visit, subject: str, form: Form) -> Done | None:
        try:
            return await action.run(visit, subject, form)
        except Conflict as refused:
            if (first := await _decision_since_read(visit, subject, form)) is None:
                raise
            raise refusal("already_decided", _told(first, refused)) from None

    return action._replace(run=run)


async def _decision_since_read(visit: Visit, subject: str, form: Form) -> Event | None:
    read = parse(_Reading, form.only("task", "read_at"))
    latest = await visit.read(triage.latest_events, read.task, Paging(limit=_EVENTS_SEARCHED))
    since = (one for one in latest.items if one.at >= read.read_at and not one.data.get("asks_approval"))
    return next((one for one in since if one.kind in _DECISIONS and subject in one.data.values()), None)


def _told(first: Event, refused: Conflict) -> str:
    outcome = f" as {first.data['outcome'].replace('_', ' ')}" if "outcome" in first.data else ""
    words = next(filter(None, map((first.payload or {}).get, ("reason", "comment", "answer"))), None)
    told = f"{_DECISIONS[first.kind]}{outcome}{signed(first.actor, first.at)}"
    told += f": “{shorten(words, _QUOTED_CHARS, placeholder='…')}”" if words else "."
    return f"{told} {refused.problem.detail}" if refused.code == "changed_since_read" else told


_ACTIONS = {
    "approve_operation": Action(_approve, "The operation is approved, for one effect."),
    "deny_operation": write(approvals.deny, Denial, "The operation is denied."),
    "resolve_operation": Action(_resolve, "The operation is resolved."),
    "answer": Action(_answer, "The question is answered."),
    "accept": Action(partial(_review, "accept"), "The report is accepted."),
    "reject": Action(partial(_review, "reject"), "The report is rejected. Its task will run again."),
    "redeliver": write(deliveries.redeliver, Redelivery, "The result is being sent again."),
    "suppress": write(deliveries.suppress, Suppression, "The delivery is suppressed."),
}
ACTIONS = {name: _naming_the_first(action) for name, action in _ACTIONS.items()}

NOTICES = {
    "partly_approved": "Your approval is recorded. The operation still needs another.",
    "rejected_finally": "The report is rejected. With no rework left, its task has failed.",
    **{
        f"resolved_{step}": f"The operation is resolved. {said}"
        for step, said in next_steps.SENTENCES.items()
    },
}
