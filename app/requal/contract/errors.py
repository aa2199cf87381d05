"""The exceptions that services raise and that the client raises again, shaped by what callers catch."""

from collections.abc import Mapping, Sequence
from typing import Any

from requal.contract.base import NAME_PATTERN
from requal.contract.documents import clean_text
from requal.contract.problems import PROBLEM_TYPES, FieldError, Problem

_FIELD_ERRORS_SHOWN = 20


class RequalError(Exception):
    """The base of every error that Requal raises."""


class Refused(RequalError):
    """Requal answered with a problem."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.code}: {self.problem.detail}"

    @property
    def code(self) -> str:
        return self.problem.code


class Unauthenticated(Refused):
    """The token is missing, unknown, expired or revoked."""


class Forbidden(Refused):
    """The caller's roles, permission or grant do not cover the call."""


class NotFound(Refused):
    """There is no such thing in the workspace."""


class InvalidRequest(Refused):
    """The request is malformed or breaks a limit. Repeating it cannot help."""


class Unavailable(Refused):
    """Requal cannot serve the call now. Repeat it later, with the same Idempotency-Key."""


class Conflict(Refused):
    """The present state does not allow the call."""


class NotDispatchable(Conflict):
    """The gate refused the task; `problem.blockers` says why."""


class LeaseLost(Conflict):
    """The attempt has ended. Stop working on it."""


class TaskStopping(Conflict):
    """The task is being stopped. End the work, then confirm."""


class OperationUnknown(Conflict):
    """The operation may have been applied, so it must not be sent again."""


_BY_CODE: dict[str, type[Refused]] = {
    "not_dispatchable": NotDispatchable,
    "lease_lost": LeaseLost,
    "task_stopping": TaskStopping,
    "operation_unknown": OperationUnknown,
}
_BY_STATUS: dict[int, type[Refused]] = {
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: InvalidRequest,
    422: InvalidRequest,
    429: Unavailable,
    503: Unavailable,
}


def error_for(problem: Problem) -> Refused:
    return (_BY_CODE.get(problem.code) or _BY_STATUS.get(problem.status, Refused))(problem)


def refusal(code: str, detail: str, **extensions: Any) -> Refused:
    status, title = PROBLEM_TYPES[code]
    kind = f"urn:requal:problem:{code}"
    return error_for(Problem(type=kind, title=title, status=status, code=code, detail=detail, **extensions))


def not_found(noun: str, identifier: str) -> Refused:
    return refusal(
        "not_found", f"There is no {noun} {identifier!r}. Check the id and the Requal-Workspace header."
    )


def invalid_request(failures: Sequence[Mapping[str, Any]]) -> Refused:
    """From pydantic's list of errors. It names fields, and never repeats a value, which may be a secret."""
    errors = [_field_error(failure) for failure in failures[:_FIELD_ERRORS_SHOWN]]
    detail = "; ".join(
        f"{error.field}: {error.message}" if error.field else error.message for error in errors[:3]
    )
    more = f" (and {len(failures) - 3} more)" if len(failures) > 3 else ""
    return refusal("invalid_request", f"{detail}{more}.", errors=errors)


def _field_error(failure: Mapping[str, Any]) -> FieldError:
    field = clean_text(".".join(str(part)[:80] for part in failure["loc"]))
    message = str(failure["msg"]).removeprefix("Value error, ")
    if failure["type"] == "extra_forbidden":
        message = "there is no such field"
    elif failure.get("ctx", {}).get("pattern") == NAME_PATTERN:
        message = "takes letters, digits and . _ : @ -, and starts with a letter or a digit"
    return FieldError(field=field, message=clean_text(message))
