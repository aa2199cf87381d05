"""A workspace's settings as one document, to keep in git."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from requal.contract import limits
from requal.contract.base import Answer, Label, Name, Request, example
from requal.contract.channels import ChannelRequest
from requal.contract.policies import PolicyRequest
from requal.contract.principals import AccessRequest
from requal.contract.schedules import ScheduleRequest
from requal.contract.targets import TargetRequest
from requal.contract.workspaces import QueueSettings

# Stands for a URL, a token or a header that the server has, and never shows.
KEPT = "(kept)"

Section = Literal["policies", "targets", "channels", "schedules", "queues", "access"]


def _by_name(token: str) -> str:
    if token != KEPT and not re.search(r"\$\{[A-Za-z_][A-Za-z0-9_]*\}", token):
        raise ValueError("a token stays out of this file: run `requal secrets set NAME`, and write ${NAME}")
    return token


_Hidden = Annotated[str, Field(min_length=1, max_length=limits.URL_CHARS)]


class TargetEntry(TargetRequest):
    model_config = example(lookup_url="https://deploy.example.com/lookup", lookup_token="${LOOKUP_TOKEN}")

    lookup_url: _Hidden | None = Field(default=None, repr=False)
    """`${NAME}` stands for a secret, and `(kept)` for the URL that the target has."""
    lookup_token: Annotated[_Hidden, AfterValidator(_by_name)] | None = Field(default=None, repr=False)
    """`${NAME}` or `(kept)`."""


class ChannelEntry(ChannelRequest):
    model_config = example(url="${SLACK_URL}")

    url: _Hidden = Field(repr=False)
    """`${NAME}` stands for a secret, and `(kept)` for the URL that the channel has."""


class ConfigRequest(Request):
    """A section that is left out is left alone. In an entry, a field that is left out takes its default."""

    model_config = example(queues={"builds": {"capacity": 5}})

    policies: list[PolicyRequest] | None = Field(default=None, max_length=limits.CONFIG_ENTRIES)
    targets: dict[Label, TargetEntry] | None = Field(default=None, max_length=limits.CONFIG_ENTRIES)
    channels: dict[Name, ChannelEntry] | None = Field(default=None, max_length=limits.CONFIG_ENTRIES)
    schedules: dict[Name, ScheduleRequest] | None = Field(default=None, max_length=limits.CONFIG_ENTRIES)
    queues: dict[Name, QueueSettings] | None = Field(default=None, max_length=limits.CONFIG_ENTRIES)
    access: dict[Name, AccessRequest] | None = Field(default=None, max_length=limits.CONFIG_ENTRIES)
    """By principal. One that does not exist is created, with no token."""


class Config(Answer):
    """In the form of a `ConfigRequest`, without the fields that have their defaults."""

    policies: list[dict[str, Any]]
    targets: dict[str, dict[str, Any]]
    channels: dict[str, dict[str, Any]]
    schedules: dict[str, dict[str, Any]]
    queues: dict[str, dict[str, Any]]
    access: dict[str, dict[str, Any]]


class ConfigChange(Answer):
    section: Section
    name: str
    """For a policy that has none, its id."""
    before: dict[str, Any] | None
    """Null if it is added."""
    after: dict[str, Any] | None
    """Null if it is removed."""


class ConfigPlan(Answer):
    applied: bool
    """False for a dry run."""
    changes: list[ConfigChange]
    unlisted: list[ConfigChange]
    """What `prune` would remove, had it been asked for."""
