"""What an action is."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from pydantic import BaseModel

from requal.console.forms import Form
from requal.console.visits import Visit, parse
from requal.contract.errors import refusal


class Done(NamedTuple):
    notice: str
    """A key of `NOTICES`. It travels in a cookie, which must not be able to put words on a page."""
    then: str | None = None
    """Where to go, if not back to the form's page."""


class Action(NamedTuple):
    run: Callable[[Visit, str, Form], Awaitable[Done | None]]
    notice: str


def write(
    use_case: Callable[..., Awaitable[Any]],
    body: type[BaseModel],
    notice: str,
    first: Callable[[Any], str | None] = lambda _: None,
) -> Action:
    """The usual action: a use case that takes an id, and a body whose fields are the form's.

    Where a repeat succeeds, `first` reads from the answer who really did it.
    """

    async def run(visit: Visit, subject: str, form: Form) -> None:
        answer = await visit.write(use_case, subject, parse(body, form.only(*body.model_fields)))
        _require_first(visit, first(answer))

    return Action(run, notice)


def _require_first(visit: Visit, first: str | None) -> None:
    if first not in (None, visit.caller.name):
        raise refusal("already_decided", f"That was already done by {first}.")
