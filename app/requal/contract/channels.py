"""Channels: where results, incidents and all that awaits a person are sent."""

from datetime import datetime
from typing import Annotated, get_args

from pydantic import Field

from requal.contract import limits
from requal.contract.base import Answer, Name, Request, example
from requal.contract.states import ChannelKind, ChannelTopic, EndpointStatus, Severity

ChannelUrl = Annotated[str, Field(max_length=limits.URL_CHARS, pattern=r"^[A-Za-z][A-Za-z0-9]*://[!-~]*$")]


class ChannelRequest(Request):
    model_config = example(url="https://alerts.example.com/requal", min_severity="warning")

    url: ChannelUrl = Field(repr=False)
    """A webhook's URL, or an Apprise URL such as `slack://…` or `mailtos://…`. It is never shown again."""
    kind: ChannelKind | None = None
    """Defaults to `webhook` for http and https, and to `apprise` for any other scheme."""
    topics: list[ChannelTopic] = Field(default=list(get_args(ChannelTopic)), max_length=5)
    """What it hears of, besides the results that name it. Empty for results alone."""
    principal: Name | None = None
    """Whose channel it is. Whatever its topics, it hears what becomes of the grants made out to them."""
    min_severity: Severity = "warning"
    min_count: int = Field(default=1, ge=1, le=limits.ALERT_THRESHOLD)
    """It hears of an incident once that has occurred this often."""
    remind_seconds: int | None = Field(default=limits.HOUR, ge=limits.MINUTE, le=30 * limits.DAY)
    """How often it hears again of an incident that nobody has acknowledged; null for never."""
    max_tries: int = Field(default=10, ge=1, le=limits.DELIVERY_TRIES)


class SecretRotation(Request):
    model_config = example(grace_seconds=3600)

    grace_seconds: int = Field(default=limits.DAY, ge=0, le=30 * limits.DAY)
    """For this long, messages are signed with both the old secret and the new."""


class Endpoint(Answer):
    """A URL that an admin has registered."""

    name: str
    origin: str
    """The part of its URL that holds no secret."""
    secret: str | None = Field(default=None, repr=False)
    """Verifies its webhooks. Shown once: when it is first made, and when it is rotated."""
    old_secret_until: datetime | None
    status: EndpointStatus
    """By its latest try."""
    error: str | None
    tried_at: datetime | None
    set_by: str
    set_at: datetime


class Channel(Endpoint):
    kind: ChannelKind
    topics: list[ChannelTopic]
    principal: str | None
    min_severity: Severity
    min_count: int
    remind_seconds: int | None
    max_tries: int
