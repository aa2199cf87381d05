"""All that awaits one caller."""

from requal.contract.base import Answer
from requal.contract.grants import Grant
from requal.contract.operations import Operation
from requal.contract.questions import Question
from requal.contract.reports import ReportSummary


class AwaitedReview(Answer):
    title: str
    stale: bool
    report: ReportSummary


class Inbox(Answer):
    """Only what the caller may decide, oldest first."""

    grants: list[Grant] = []
    operations: list[Operation] = []
    unknown_operations: list[Operation] = []
    """Also those that have stayed `received` for an hour."""
    questions: list[Question] = []
    reviews: list[AwaitedReview] = []
    held_grants: list[Grant] = []
    """Grants that the caller can spend."""
    more: bool = False
    """Some list was cut at `limit`."""
