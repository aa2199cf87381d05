"""From whatever a handler returned or raised to a report that the server will take."""

import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from requal.client.bodies import given
from requal.client.errors import EffectDenied
from requal.client.outcomes import Failed, NotApplied, Received
from requal.contract.errors import InvalidRequest
from requal.contract.reports import ErrorReport, ReportItem
from requal.contract.states import ErrorKind, ReportedOutcome
from requal.worker.state import Interrupted


@dataclass(frozen=True)
class Result:
    """For a handler to return when it has more to say than an output."""

    outcome: ReportedOutcome = "succeeded"
    output: Any = None
    summary: str | None = None
    exit_code: int | None = None
    error: str | None = None
    error_kind: ErrorKind = "exception"
    suppress: str | None = None
    """Why this result need not be delivered."""


def of_value(attempt_id: str, value: Any) -> ReportItem:
    """A success that cannot be stored as it is becomes a failure that says why."""
    result = _as_result(value)
    try:
        return given(
            ReportItem,
            attempt_id=attempt_id,
            outcome=result.outcome,
            output=to_jsonable_python(
                result.output, fallback=None if result.outcome == "succeeded" else repr
            ),
            summary=result.summary,
            exit_code=result.exit_code,
            suppress=result.suppress,
            error=None if result.error is None else {"kind": result.error_kind, "message": result.error},
        )
    except Exception as error:  # the value is the user's, and so is any code that serialises it
        why = error.problem.detail if isinstance(error, InvalidRequest) else f"it is not JSON ({error})"
        return unstorable(attempt_id, why, result)


def _as_result(value: Any) -> Result:
    match value:
        case Result():
            return value
        case Failed(message, result):
            return Result("failed", result, error=message)
        case NotApplied() | Received():
            error = f"The handler returned {value!r}, which only the body of an effect may."
            return Result("failed", error=error)
    return Result(output=value)


def of_error(attempt_id: str, error: BaseException) -> ReportItem:
    if isinstance(error, Interrupted):
        return failure(attempt_id, f"The work was interrupted ({error.reason}).", summary=error.summary)
    # The message leaves out the traceback, so that like failures make one incident.
    message = "".join(traceback.format_exception_only(error)).strip()
    return failure(attempt_id, message, _kind(error), "".join(traceback.format_exception(error)))


def unstorable(attempt_id: str, why: str, result: Result | None = None) -> ReportItem:
    """It keeps what it can of the result."""
    message = f"The result could not be reported: {why}"
    if result is not None:
        error = f"{result.error}\n{message}" if result.error else message
        kept = {"summary": result.summary, "exit_code": result.exit_code}
        with suppress(InvalidRequest):
            return given(
                ReportItem, attempt_id=attempt_id, outcome="failed", error={"message": error}, **kept
            )
    return failure(attempt_id, message)


def failure(
    attempt_id: str, message: str, kind: ErrorKind = "exception", summary: str | None = None
) -> ReportItem:
    error = ErrorReport(kind=kind, message=message)
    return ReportItem(attempt_id=attempt_id, outcome="failed", error=error, summary=summary)


def _kind(error: BaseException) -> ErrorKind:
    if isinstance(error, TimeoutError):
        return "timeout"
    return "refusal" if isinstance(error, EffectDenied) else "exception"
