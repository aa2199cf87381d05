"""A span's id follows from what it stands for, so any replica can name a parent that another exported."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True, slots=True)
class Span:
    name: str
    trace_id: str
    id: str
    parent_id: str | None
    started_at: datetime
    ended_at: datetime
    attributes: dict[str, str | int]
    failed: bool = False
    kind: Literal["internal", "client"] = "internal"


def span_id(*subject: object) -> str:
    return hashlib.sha256(" ".join(map(str, subject)).encode()).hexdigest()[:16]


def traceparent(trace_id: str, attempt_id: str) -> str:
    """In the form of W3C Trace Context. Only a task that was sampled has a trace."""
    return f"00-{trace_id}-{span_id(attempt_id)}-01"
