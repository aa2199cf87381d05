"""What admins say about the systems that operations act on: how to reach each, and what it can promise."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from requal.contract import limits
from requal.contract.base import Answer, Request, Result, example
from requal.contract.connections import (
    Connection,
    ConnectionRequest,
    Evidence,
    EvidenceRequest,
    HeaderName,
    Patterns,
)
from requal.contract.connections import Url as Url
from requal.contract.policies import Policy as Policy  # released under this path
from requal.contract.policies import PolicyRequest as PolicyRequest
from requal.contract.states import ReportedOutcome


class TargetRequest(Request):
    model_config = example(lookup_url="https://deploy.example.com/lookup", rejects_late_requests=True)

    lookup_url: Url | None = None
    """Where Requal asks what became of a send."""
    lookup_token: Annotated[str, Field(max_length=limits.URL_CHARS, pattern="^[!-~]+$")] | None = Field(
        default=None, repr=False
    )
    """Sent to the lookup URL as a bearer token, and never shown again."""
    rejects_late_requests: bool = False
    """Once its lookup has answered `absent_final`, the target refuses that idempotency key for ever."""
    replay_window_seconds: int | None = Field(default=None, ge=1, le=limits.REPLAY_WINDOW_SECONDS)
    """The target applies each idempotency key once, and remembers it for at least this long."""

    connection: ConnectionRequest | None = None
    """With one, Requal holds the credential and makes every send itself."""
    pass_headers: list[HeaderName] = Field(default=[], max_length=limits.TARGET_ITEMS)
    """The agent's headers that reach the target. They count as arguments."""
    idempotency_header: HeaderName = "Idempotency-Key"
    """Carries Requal's key for each send."""
    reads: Patterns | None = None
    """The actions that are no operations. By default `GET *`, `HEAD *` and tools marked read-only."""
    repeatable: Patterns | None = None
    """Those that may be sent again once settled. By default `PUT *`, `DELETE *` and idempotent tools."""
    evidence: list[EvidenceRequest] = Field(default=[], max_length=limits.TARGET_ITEMS)

    @model_validator(mode="after")
    def _can_be_asked(self) -> Self:
        if self.lookup_url is None and (self.rejects_late_requests or self.lookup_token):
            raise ValueError("rejects_late_requests and lookup_token need a lookup_url")
        lists = self.pass_headers or self.reads or self.repeatable or self.evidence
        if self.connection is None and lists:
            raise ValueError("pass_headers, reads, repeatable and evidence need a connection")
        return self


class Target(Answer):
    name: str
    lookup_origin: str | None
    """The lookup URL's scheme and host. The rest may hold a secret."""
    rejects_late_requests: bool
    replay_window_seconds: int | None
    connection: Connection | None = None
    pass_headers: list[str] = []
    idempotency_header: str = "Idempotency-Key"
    reads: list[str] | None = None
    repeatable: list[str] | None = None
    evidence: list[Evidence] = []
    set_by: str
    set_at: datetime


class LookupQuery(Answer):
    """What Requal posts to a target's lookup URL."""

    operation_id: str
    idempotency_key: str
    target: str
    action: str
    digest: str


class LookupAnswer(Answer):
    """What the target answers, with status 200."""

    _takes_unknown_values = False  # the server acts on it

    finding: Literal["applied", "in_progress", "not_found", "absent_final"]
    outcome: ReportedOutcome = "succeeded"
    result: Result = None
