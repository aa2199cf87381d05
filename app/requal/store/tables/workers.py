from datetime import datetime

from sqlalchemy import PrimaryKeyConstraint

from requal.store.tables.base import Row, Str, Time


class SightingRow(Row):
    """When a principal on a node last served a queue. Like a heartbeat, it leaves no event."""

    workspace: Str[str]
    name: Str[str]
    node: Str[str]  # empty when the worker named none
    queue: Str[str]
    seen_at: Time[datetime]
    lost_at: Time[datetime | None] = None


class SightingTable(SightingRow, table=True):
    __tablename__ = "sightings"
    __table_args__ = (PrimaryKeyConstraint("workspace", "name", "node", "queue"),)
