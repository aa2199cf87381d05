"""What the buttons do. Each calls the service that the API's route calls, which checks the roles."""

from requal.console.actions import decisions, limits, recovery, standing, tasks
from requal.console.actions.base import Done
from requal.console.forms import Form
from requal.console.visits import Visit, parse
from requal.contract.base import Name, Request
from requal.contract.errors import refusal

_ACTIONS = decisions.ACTIONS | recovery.ACTIONS | tasks.ACTIONS | limits.ACTIONS | standing.ACTIONS

NOTICES = {
    **{name: action.notice for name, action in _ACTIONS.items()},
    **decisions.NOTICES,
    **recovery.NOTICES,
    **standing.NOTICES,
    **tasks.NOTICES,
    "repeated": "That was already done, and was not done again.",
}


class _Subject(Request):
    subject: Name


async def perform(visit: Visit, form: Form) -> Done:
    name = form.get("do", "")
    if name not in _ACTIONS:
        raise refusal("invalid_request", "The form names no action. Press one of its buttons.")
    subject = parse(_Subject, form.only("subject")).subject
    return await _ACTIONS[name].run(visit, subject, form) or Done(name)
