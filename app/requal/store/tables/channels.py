from datetime import datetime

from sqlalchemy import PrimaryKeyConstraint

from requal.contract.states import ChannelKind, ChannelTopic, EndpointStatus, Severity
from requal.store.tables.base import Row, Str, Strs, Time


class EndpointRow(Row):
    """What a channel and a push worker share. Its changes are in the workspace's chain."""

    workspace: Str[str]
    name: Str[str]
    url: Str[str]
    origin: Str[str]
    secret: Str[str | None] = None
    old_secret: Str[str | None] = None
    old_secret_until: Time[datetime | None] = None
    status: Str[EndpointStatus] = "untried"
    error: Str[str | None] = None
    tried_at: Time[datetime | None] = None
    set_by: Str[str]
    set_at: Time[datetime]


class ChannelRow(EndpointRow):
    kind: Str[ChannelKind]
    topics: Strs[list[ChannelTopic]]
    principal: Str[str | None]
    min_severity: Str[Severity]
    min_count: int
    remind_seconds: int | None
    max_tries: int


class ChannelTable(ChannelRow, table=True):
    __tablename__ = "channels"
    __table_args__ = (PrimaryKeyConstraint("workspace", "name"),)
