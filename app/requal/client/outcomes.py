"""What the way in which an effect's body ended says about the effect. Types decide, never texts."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx
from pydantic import BaseModel

from requal.client.retries import retry_after
from requal.client.traffic import Traffic
from requal.contract import _statuses, limits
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
    retry_after_seconds: int | None = None


def of_value(value: Any, traffic: Traffic, send: int, *, replay: bool) -> Outcome:
    match value:
        case Received(result):
            return Outcome("received", result)
        case Failed(message, result):
            return Outcome("failed", result, _error("refusal", message))
        case NotApplied(message):
            return Outcome("not_applied", None, _error("refusal", message))
        case httpx.Response():
            return _of_response(value, traffic, send, replay=replay)
        case BaseModel():
            return Outcome("succeeded", value.model_dump(mode="json"))
        case None | str() | int() | float() | dict() | list() | tuple():
            return Outcome("succeeded", value)
    # Another library's response, or a finished process, may well hold a failure.
    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    raise TypeError(f"The body returned a {kind}, which says nothing of the effect. Return a JSON value.")


def of_error(error: BaseException, traffic: Traffic, send: int, *, replay: bool) -> Outcome:
    if isinstance(error, httpx.HTTPStatusError):
        return _of_response(error.response, traffic, send, replay=replay)
    timed_out = isinstance(error, httpx.TimeoutException | TimeoutError)
    report = _error("timeout" if timed_out else "exception", f"{type(error).__name__}: {error}".rstrip(": "))
    never_left = error in traffic.requests and traffic.is_only(sent=0)
    return Outcome("not_applied" if never_left else "unknown", None, report)


def _of_response(response: httpx.Response, traffic: Traffic, send: int, *, replay: bool) -> Outcome:
    status = response.status_code
    if response.history and (method := response.history[0].request.method) != response.request.method:
        message = f"The target redirected the {method}, and the {response.request.method} that followed"
        return Outcome("unknown", None, _error("exception", f"{message} says nothing of it"))
    outcome = _statuses.outcome_of(status, replay=replay)
    if response.is_success:
        return Outcome(outcome, _content(response))
    # The URL is left out, since it may hold a secret.
    message = f"The target answered {status} {response.reason_phrase}".rstrip()
    wait = math.ceil(min(retry_after(response), limits.DAY)) or None
    if status in _statuses.TIMED_OUT:
        return Outcome("unknown", None, _error("timeout", message), wait)
    # A refusal says nothing of an earlier send or request, which may be the very reason for it.
    alone = traffic.sent <= 1 and not response.history
    if outcome == "not_applied" and alone and traffic.is_only(sent=1):
        wait = wait or _statuses.backoff_seconds(send)
        return Outcome("not_applied", None, _error("refusal", message), wait)
    if outcome == "failed" and alone:
        return Outcome("failed", _content(response), _error("refusal", message))
    return Outcome("unknown", None, _error("exception", message), wait)


def _content(response: httpx.Response) -> Any:
    try:
        return response.json()
    except httpx.ResponseNotRead:
        return None
    except (ValueError, RecursionError):
        return response.text or None


def _error(kind: ErrorKind, message: object) -> ErrorReport:
    return ErrorReport(kind=kind, message=str(message))
