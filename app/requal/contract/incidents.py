"""Incidents: what went wrong, grouped by cause."""

from datetime import datetime

from pydantic import Field

from requal.contract.base import Answer, Name, Request, example
from requal.contract.states import IncidentKind, IncidentState, Severity
from requal.contract.workspaces import Explanation


class IncidentNote(Explanation):
    model_config = example(count=3, reason="The node is being replaced.")

    count: int | None = Field(default=None, ge=1, lt=2**63)
    """The incident's `count` as you read it. If it has recurred since, this is refused."""


class IncidentFilter(Request):
    state: list[IncidentState] = []
    kind: IncidentKind | None = None
    task_id: Name | None = None
    mended: bool | None = None


class Incident(Answer):
    id: str
    kind: IncidentKind
    severity: Severity
    state: IncidentState
    title: str
    signature: str
    """Occurrences with one signature join one incident until it is mended or closed."""
    count: int
    tasks: list[str]
    """The first few tasks affected. Its occurrences list them all."""
    first_seen_at: datetime
    last_seen_at: datetime
    mended_at: datetime | None = None
    """When its cause was seen to have passed. Nobody then needs to close it."""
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
