"""What a route hands to the gateway, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from requal.outbound.transports import Reply


@dataclass(frozen=True, slots=True)
class Request:
    target: str
    kind: str | None
    """The protocol that the caller spoke. None fits any connection."""
    action: str
    arguments: Any
    content: bytes | None = None
    """A body that the arguments name only by its digest."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """All of the agent's, in lower case. Those in the target's `pass_headers` join the arguments."""
    key: str | None = None
    """The agent's `Requal-Key`."""
    read_only: bool = False
    """Unless the target lists its `reads`."""
    idempotent: bool = False
    """Unless the target lists what is `repeatable`."""
    operation_key: str | None = None
    """Set once it is known which operation this is."""


class Answer(NamedTuple):
    reply: Reply
    operation_id: str | None = None
    """None for a read."""
    replayed: bool = False
