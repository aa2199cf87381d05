"""Reports, and the reviews that judge them."""

from datetime import datetime
from typing import Any, Self

from pydantic import Field, model_validator

from requal.contract import documents, limits
from requal.contract.base import Answer, Diagnostic, Name, Reason, Request, example
from requal.contract.states import Decision, ErrorKind, ReportedOutcome
from requal.contract.usage import UsageReport


class ErrorReport(Request):
    kind: ErrorKind = "exception"
    message: Diagnostic = ""


class Error(Answer):
    kind: ErrorKind
    message: str


class ReportRequest(Request):
    model_config = example(outcome="succeeded", summary="Patched the parser.", output={"commit": "9f2c1ab"})

    outcome: ReportedOutcome
    exit_code: int | None = Field(default=None, ge=-(2**31), lt=2**32)
    """Anything but 0 makes the outcome `failed`."""
    summary: Diagnostic | None = None
    output: Any = None
    error: ErrorReport | Diagnostic | None = None
    """A kind and a message, or the message alone."""
    suppress: Reason | None = None
    """Why this result need not be delivered. It silences no incident."""
    usage: UsageReport | None = None

    @model_validator(mode="after")
    def _bound_output(self) -> Self:
        # A failure must land whatever it carries; a success is never quietly made smaller.
        if self.output is not None:
            is_success = self.outcome == "succeeded" and not self.exit_code
            fit = documents.exact if is_success else documents.cut
            try:
                self.output = fit(documents.clean(self.output, whole=is_success), limits.VALUE_BYTES)
            except ValueError as error:
                raise ValueError(f"output {error}") from None
        return self


class ReportItem(ReportRequest):
    model_config = example(attempt_id="att_0198c2f4a1b27c3d9e5f60718293a4b5", outcome="succeeded")

    attempt_id: Name


class ReportBatch(Request):
    items: list[ReportItem] = Field(min_length=1, max_length=limits.BATCH_ITEMS)


class ReportSummary(Answer):
    id: str
    task_id: str
    attempt_id: str
    attempt: int
    revision: int
    outcome: ReportedOutcome
    exit_code: int | None
    summary: str | None
    error: Error | None
    reported_by: str
    created_at: datetime


class Report(ReportSummary):
    output: Any


class ReviewRequest(Request):
    model_config = example(report_id="rep_0198c2f4a1b27c3d9e5f60718293a4b5", decision="accept")

    report_id: Name
    decision: Decision
    comment: Reason | None = None


class ReviewItem(ReviewRequest):
    model_config = example(
        task_id="fix-login", report_id="rep_0198c2f4a1b27c3d9e5f60718293a4b5", decision="accept"
    )

    task_id: Name


class ReviewBatch(Request):
    items: list[ReviewItem] = Field(min_length=1, max_length=limits.BATCH_ITEMS)


class Review(Answer):
    id: str
    task_id: str
    report_id: str
    decision: Decision
    comment: str | None
    reviewer: str
    created_at: datetime
