"""What a report amounts to, whatever its worker claims."""

from requal.contract.reports import Error, ErrorReport, ReportRequest
from requal.contract.states import ErrorKind, ReportedOutcome


def outcome_of(report: ReportRequest) -> ReportedOutcome:
    return "failed" if report.exit_code else report.outcome


def error_of(report: ReportRequest) -> Error | None:
    if not report.exit_code:
        return as_error(report.error)
    return as_error(report.error or f"Exited with code {report.exit_code}.", "exit")


def as_error(given: ErrorReport | str | None, kind: ErrorKind = "exception") -> Error | None:
    if isinstance(given, ErrorReport):
        return Error(kind=given.kind, message=given.message)
    return Error(kind=kind, message=given) if given else None
