"""Deciding operations, questions, reports and deliveries."""

from functools import partial

from pydantic import Json

from requal.console.actions.base import Action, Done, write
from requal.console.forms import Form
from requal.console.visits import Visit, parse
from requal.contract.base import Request
from requal.contract.deliveries import Redelivery, Suppression
from requal.contract.operations import Approval, Denial, Resolution
from requal.contract.questions import Reply
from requal.contract.reports import ReviewRequest
from requal.contract.states import Decision
from requal.services.attempts import reviews
from requal.services.delivery import deliveries
from requal.services.operations import approvals, lookups, questions


class _Choice(Request):
    option: Json[str]  # since a form would change the line breaks in an option


async def _review(decision: Decision, visit: Visit, task_id: str, form: Form) -> None:
    given = parse(ReviewRequest, {**form.only("report_id", "comment"), "decision": decision})
    await visit.one(reviews.review, task_id, given)


async def _approve(visit: Visit, operation_id: str, form: Form) -> Done | None:
    given = parse(Approval, form.only(*Approval.model_fields))
    operation = await visit.write(approvals.approve, operation_id, given)
    return Done("partly_approved") if operation.needs else None


async def _answer(visit: Visit, question_id: str, form: Form) -> None:
    given = (
        {"answer": parse(_Choice, form.only("option")).option} if "option" in form else form.only("answer")
    )
    await visit.write(questions.answer, question_id, parse(Reply, given))


ACTIONS = {
    "approve_operation": Action(_approve, "The operation is approved, for one effect."),
    "deny_operation": write(approvals.deny, Denial, "The operation is denied."),
    "resolve_operation": write(lookups.resolve, Resolution, "The operation is resolved."),
    "answer": Action(_answer, "The question is answered."),
    "accept": Action(partial(_review, "accept"), "The report is accepted."),
    "reject": Action(partial(_review, "reject"), "The report is rejected."),
    "redeliver": write(deliveries.redeliver, Redelivery, "The result is being sent again."),
    "suppress": write(deliveries.suppress, Suppression, "The delivery is suppressed."),
}

NOTICES = {
    "partly_approved": "Your approval is recorded. The operation still needs another.",
}
