"""Incidents: what went wrong, grouped by cause."""

from datetime import datetime

from requal.contract.base import Answer
from requal.contract.states import IncidentKind, IncidentState, Severity


class Incident(Answer):
    id: str
    kind: IncidentKind
    severity: Severity
    state: IncidentState
    title: str
    signature: str
    """Occurrences with one signature join one incident until it is closed."""
    count: int
    tasks: list[str]
    """The first few tasks affected. Its occurrences list them all."""
    first_seen_at: datetime
    last_seen_at: datetime
    acknowledged_by: str | None
    acknowledged_at: datetime | None
    closed_by: str | None
    closed_at: datetime | None
    note: str | None


class Occurrence(Answer):
    number: int
    task_id: str | None
    attempt_id: str | None
    operation_id: str | None
    at: datetime
