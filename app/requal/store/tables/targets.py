from datetime import datetime

from sqlalchemy import PrimaryKeyConstraint

from requal.contract.connections import ConnectionRequest, EvidenceRequest
from requal.store.tables.base import Json, Row, Str, Strs, Time


class TargetRow(Row):
    workspace: Str[str]
    name: Str[str]
    lookup_url: Str[str | None]
    lookup_token: Str[str | None]
    rejects_late_requests: bool
    replay_window_seconds: int | None
    connection: Json[ConnectionRequest | None] = None
    pass_headers: Strs[list[str]] = []
    idempotency_header: Str[str] = "Idempotency-Key"
    reads: Strs[list[str] | None] = None
    repeatable: Strs[list[str] | None] = None
    evidence: Json[list[EvidenceRequest]] = []
    set_by: Str[str]
    set_at: Time[datetime]


class TargetTable(TargetRow, table=True):
    __tablename__ = "targets"
    __table_args__ = (PrimaryKeyConstraint("workspace", "name"),)
