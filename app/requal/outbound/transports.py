"""What the gateway asks of a kind of connection."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from requal.contract.connections import ConnectionRequest
from requal.contract.reports import ErrorReport
from requal.contract.states import SendOutcome
from requal.rules.secrets import Scrubber


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A connected target, with its secrets filled in."""

    workspace: str
    name: str
    connection: ConnectionRequest = field(repr=False)
    pass_headers: list[str]
    idempotency_header: str
    scrubber: Scrubber


class Outgoing(NamedTuple):
    action: str
    arguments: Any
    content: bytes | None = None
    """A body that the arguments name only by its digest."""
    key: str | None = None
    """The idempotency key. A read has none."""
    send: int = 0
    is_replay: bool = False


class Reply(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


class Sent(NamedTuple):
    """What came of one call. Nothing in it holds a secret."""

    outcome: SendOutcome
    reply: Reply | None = None
    """None if the target gave no answer that can be passed on. `error` then says why."""
    result: Any = None
    error: ErrorReport | None = None
    retry_after_seconds: int | None = None


class Transport(Protocol):
    def check(self, endpoint: Endpoint, outgoing: Outgoing) -> None:
        """Refuse what could not be sent, before anybody is asked to approve it."""

    async def send(self, endpoint: Endpoint, outgoing: Outgoing) -> Sent:
        """Once, within the connection's time limit. A failure is an outcome, and is not raised."""
