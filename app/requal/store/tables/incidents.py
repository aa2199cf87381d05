from datetime import datetime

from sqlalchemy import ForeignKeyConstraint, Index, PrimaryKeyConstraint, text

from requal.contract.states import IncidentKind, IncidentState, Severity
from requal.store.tables.base import Big, Row, Str, Strs, Subject, Time, one_of

IS_OPEN = "state <> 'closed' AND mended_at IS NULL"


class IncidentRow(Subject):
    chain = "incident"

    id: Str[str]
    workspace: Str[str]
    kind: Str[IncidentKind]
    severity: Str[Severity]
    state: Str[IncidentState] = "detected"
    title: Str[str]
    signature: Str[str]
    about: Str[str | None] = None  # the schedule, channel, grant or delegating task that is its cause
    count: Big[int] = 0
    tasks: Strs[list[str]] = []
    first_seen_at: Time[datetime]
    last_seen_at: Time[datetime]
    mended_at: Time[datetime | None] = None
    acknowledged_by: Str[str | None] = None
    acknowledged_at: Time[datetime | None] = None
    closed_by: Str[str | None] = None
    closed_at: Time[datetime | None] = None
    note: Str[str | None] = None


class IncidentTable(IncidentRow, table=True):
    __tablename__ = "incidents"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        one_of("state", IncidentState),
        Index(
            "one_open_incident",
            "workspace",
            "signature",
            unique=True,
            postgresql_where=text(IS_OPEN),
        ),
    )


class OccurrenceRow(Row):
    incident_id: Str[str]
    number: Big[int]
    workspace: Str[str]
    task_id: Str[str | None]
    attempt_id: Str[str | None]
    operation_id: Str[str | None]
    at: Time[datetime]


class OccurrenceTable(OccurrenceRow, table=True):
    __tablename__ = "occurrences"
    __table_args__ = (
        PrimaryKeyConstraint("incident_id", "number"),
        ForeignKeyConstraint(["incident_id"], ["incidents.id"], ondelete="CASCADE"),
        Index("occurrences_of_task", "task_id", "workspace"),
    )
