"""What the way in which an effect's body ended says about the effect. Types decide, never texts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx
from pydantic import BaseModel

from requal.client.witness import Witness
from requal.contract.reports import ErrorReport
from requal.contract.states import ErrorKind, SendOutcome


@dataclass(frozen=True)
class Received:
    """Return it from an effect's body when the target has queued the work, and has yet to finish it."""

    result: Any = None


@dataclass(frozen=True)
class Failed:
    """Return it when the effect ran and failed. It is not sent again."""

    message: str = ""
    result: Any = None


@dataclass(frozen=True)
class NotApplied:
    """Return it only when you know that nothing happened, and never will. It may be sent again."""

    message: str = ""


class Outcome(NamedTuple):
    outcome: SendOutcome
    result: Any = None
    error: ErrorReport | str | None = None


def of_value(value: Any, witness: Witness, *, replay: bool) -> Outcome:
    match value:
        case Received(result):
            return Outcome("received", result)
        case Failed(message, result):
            return Outcome("failed", result, _error("refusal", message))
        case NotApplied(message):
            return Outcome("not_applied", None, _error("refusal", message))
        case httpx.Response():
            return _of_response(value, witness, replay=replay)
        case BaseModel():
            return Outcome("succeeded", value.model_dump(mode="json"))
        case None | str() | int() | float() | dict() | list() | tuple():
            return Outcome("succeeded", value)
    # Another library's response, or a finished process, may well hold a failure.
    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    raise TypeError(f"The body returned a {kind}, which says nothing of the effect. Return a JSON value.")


def of_error(error: BaseException, witness: Witness, *, replay: bool) -> Outcome:
    if isinstance(error, httpx.HTTPStatusError):
        return _of_response(error.response, witness, replay=replay)
    timed_out = isinstance(error, httpx.TimeoutException | TimeoutError)
    report = _error("timeout" if timed_out else "exception", f"{type(error).__name__}: {error}".rstrip(": "))
    return Outcome("not_applied" if witness.saw_nothing_leave(error) else "unknown", None, report)


def _of_response(response: httpx.Response, witness: Witness, *, replay: bool) -> Outcome:
    status = response.status_code
    if response.is_success:
        return Outcome("received" if status == 202 else "succeeded", _content(response))
    # The URL is left out, since it may hold a secret.
    message = f"The target answered {status} {response.reason_phrase}".rstrip()
    if status in (408, 504):
        return Outcome("unknown", None, _error("timeout", message))
    # A refusal says nothing of an earlier send or request, which may be the very reason for it.
    if response.is_client_error and not replay and witness.may_have_sent <= 1:
        return Outcome("failed", _content(response), _error("refusal", message))
    return Outcome("unknown", None, _error("exception", message))


def _content(response: httpx.Response) -> Any:
    try:
        return response.json()
    except httpx.ResponseNotRead:
        return None
    except (ValueError, RecursionError):
        return response.text or None


def _error(kind: ErrorKind, message: object) -> ErrorReport:
    return ErrorReport(kind=kind, message=str(message))
