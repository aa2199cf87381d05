from typing import Any, NamedTuple


class Event(NamedTuple):
    subject: str
    seq: int
    at: str
    actor: str
    kind: str
    data: dict[str, Any]
    hash: str
