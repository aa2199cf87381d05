"""What the buttons do. Each calls the service that the API's route calls, which checks the roles."""

from collections.abc import Awaitable, Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic import BaseModel, Json

from requal.console.forms import Form
from requal.console.pages import recovery
from requal.console.visits import Visit, parse
from requal.contract.base import Name, Request
from requal.contract.deliveries import Redelivery, Suppression
from requal.contract.errors import refusal
from requal.contract.grants import HoldLift
from requal.contract.incidents import IncidentNote
from requal.contract.operations import Approval, Denial, Resolution
from requal.contract.questions import Reply
from requal.contract.reports import ReviewRequest
from requal.contract.states import Decision
from requal.contract.stops import StopCheck, StopRequest
from requal.contract.usage import BudgetRequest
from requal.contract.workspaces import Explanation, Resumption
from requal.services.attempts import reviews, stops
from requal.services.delivery import deliveries
from requal.services.operations import approvals, lookups, questions
from requal.services.recovery import automatic, grants, incidents, plans, restorations
from requal.services.tasks import own_limits, queues


class Done(NamedTuple):
    notice: str
    """A key of `NOTICES`. It travels in a cookie, which must not be able to put words on a page."""
    then: str | None = None
    """Where to go, if not back to the form's page."""


class _Action(NamedTuple):
    run: Callable[[Visit, str, Form], Awaitable[Done | None]]
    notice: str


class _Subject(Request):
    subject: Name


class _Choice(Request):
    option: Json[str]  # since a form would change the line breaks in an option


def _write(
    use_case: Callable[..., Awaitable[Any]],
    body: type[BaseModel],
    notice: str,
    first: Callable[[Any], str | None] = lambda _: None,
) -> _Action:
    """The usual action: a use case that takes an id, and a body whose fields are the form's.

    Where a repeat succeeds, `first` reads from the answer who really did it.
    """

    async def run(visit: Visit, subject: str, form: Form) -> None:
        answer = await visit.write(use_case, subject, parse(body, form.only(*body.model_fields)))
        _require_first(visit, first(answer))

    return _Action(run, notice)


def _require_first(visit: Visit, first: str | None) -> None:
    if first not in (None, visit.caller.name):
        raise refusal("already_decided", f"That was already done by {first}.")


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


async def _stop(visit: Visit, task_id: str, form: Form) -> Done | None:
    task = await visit.one(stops.stop, task_id, parse(StopRequest, form.only("reason", "force")))
    return Done("stopping") if task.state == "stopping" else None


async def _resume_dispatch(visit: Visit, _: str, form: Form) -> None:
    await visit.write(restorations.resume, parse(Resumption, form.only("reason", "paused_at")))


async def _recover(visit: Visit, _: str, form: Form) -> Done:
    given = recovery.wanted(visit, **form.only("reason", "require_review"))
    plan = await visit.write(plans.carry_out_previewed, given, form.get("previewed", ""))
    if plan.grant is None:
        return Done("repeated")
    if plan.applied:
        return Done("recover", recovery.origin(visit, given))
    return Done("requested", visit.url("grants", plan.grant.id))


_ACTIONS = {
    "approve_grant": _write(
        grants.approve, Explanation, "The grant is approved. Its grantee can now spend it."
    ),
    "deny_grant": _write(grants.deny, Explanation, "The grant is denied."),
    "revoke_grant": _write(grants.revoke, Explanation, "The grant is revoked.", attrgetter("revoked_by")),
    "resume_grant": _write(automatic.resume, Explanation, "The grant is resumed."),
    "lift_hold": _write(grants.lift_holds, HoldLift, "The hold is lifted."),
    "approve_operation": _Action(_approve, "The operation is approved, for one effect."),
    "deny_operation": _write(approvals.deny, Denial, "The operation is denied."),
    "resolve_operation": _write(lookups.resolve, Resolution, "The operation is resolved."),
    "answer": _Action(_answer, "The question is answered."),
    "accept": _Action(partial(_review, "accept"), "The report is accepted."),
    "reject": _Action(partial(_review, "reject"), "The report is rejected."),
    "redeliver": _write(deliveries.redeliver, Redelivery, "The result is being sent again."),
    "suppress": _write(deliveries.suppress, Suppression, "The delivery is suppressed."),
    "acknowledge": _write(
        incidents.acknowledge, IncidentNote, "The incident is acknowledged.", attrgetter("acknowledged_by")
    ),
    "close": _write(incidents.close, IncidentNote, "The incident is closed.", attrgetter("closed_by")),
    "pause_queue": _write(
        queues.pause, Explanation, "The queue is paused. Running work goes on.", attrgetter("paused.by")
    ),
    "resume_queue": _write(queues.resume, Resumption, "The queue is resumed."),
    "resume_dispatch": _Action(_resume_dispatch, "Dispatch is resumed."),
    "set_budget": _write(own_limits.set_budget, BudgetRequest, "The budget is changed."),
    "stop": _Action(_stop, "The task is stopped."),
    "check_stop": _write(stops.check, StopCheck, "Your check is recorded."),
    "recover": _Action(_recover, "Recovered: back in the inbox, to pass the gate again."),
}

NOTICES = {name: action.notice for name, action in _ACTIONS.items()} | {
    "partly_approved": "Your approval is recorded. The operation still needs another.",
    "stopping": "The stop is requested. It ends when the worker confirms it.",
    "requested": "The grant is requested. Once an approver agrees, spend it from here or from your inbox.",
    "repeated": "That was already done, and was not done again.",
}


async def perform(visit: Visit, form: Form) -> Done:
    name = form.get("do", "")
    if name not in _ACTIONS:
        raise refusal("invalid_request", "The form names no action. Press one of its buttons.")
    subject = parse(_Subject, form.only("subject")).subject
    return await _ACTIONS[name].run(visit, subject, form) or Done(name)
