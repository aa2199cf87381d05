"""The ledger's events."""

from datetime import datetime
from typing import Any

from requal.contract.base import Answer


class Event(Answer):
    v: int
    """The version of the canonical form."""
    workspace: str
    subject: str
    """Whose chain it is in: `task/ID`, `grant/ID`, `incident/ID`, `workspace/NAME` and so on."""
    seq: int
    """From 1, with no gaps, for each subject."""
    at: datetime
    """For people to read. No decision rests on it."""
    actor: str
    kind: str
    data: dict[str, Any]
    payload_digest: str | None
    payload: dict[str, Any] | None = None
    """What users wrote, which the hash covers by digest. Null if there is none, or it is large."""
    hash: str
