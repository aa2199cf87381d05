from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKeyConstraint, Index, PrimaryKeyConstraint

from requal.contract.reports import Error
from requal.contract.states import Decision, ReportedOutcome
from requal.store.tables.base import Big, Json, Row, Str, Time, Value


class ReportRow(Row):
    id: Str[str]
    workspace: Str[str]
    task_id: Str[str]
    attempt_id: Str[str]
    attempt: int
    revision: int
    outcome: Str[ReportedOutcome]
    exit_code: Big[int | None]
    summary: Str[str | None]
    error: Json[Error | None]
    output: Value = None  # read only where it is asked for
    output_bytes: int
    reported_by: Str[str]
    created_at: Time[datetime]


class ReportTable(ReportRow, table=True):
    __tablename__ = "reports"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        ForeignKeyConstraint(["attempt_id"], ["attempts.id"], ondelete="CASCADE"),
        CheckConstraint("outcome = 'failed' OR coalesce(exit_code, 0) = 0", name="nonzero_exit_fails"),
        Index("one_report_per_attempt", "attempt_id", unique=True),
    )


class ReviewRow(Row):
    id: Str[str]
    workspace: Str[str]
    task_id: Str[str]
    report_id: Str[str]
    decision: Str[Decision]
    comment: Str[str | None]
    reviewer: Str[str]
    created_at: Time[datetime]


class ReviewTable(ReviewRow, table=True):
    __tablename__ = "reviews"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        ForeignKeyConstraint(["report_id"], ["reports.id"], ondelete="CASCADE"),
        Index("one_review_per_report", "report_id", unique=True),
    )
