"""The release: the immutable record of why one dispatch was allowed."""

from datetime import datetime

from requal.contract.base import Answer
from requal.contract.states import AuthorityKind, Condition


class Authority(Answer):
    kind: AuthorityKind
    id: str
    """The access (`creation`), earlier attempt (`retry_policy`, `continuation`), review or grant."""


class Binding(Answer):
    """The upstream fact that met one prerequisite."""

    task: str
    condition: Condition
    grant_id: str | None
    """Set when the prerequisite is a hold."""
    revision: int
    attempt: int
    report_id: str
    review_id: str | None
    event_seq: int
    event_hash: str
    """The hash of the upstream ledger event that recorded the report, or its acceptance."""


class Release(Answer):
    id: str
    task_id: str
    attempt: int
    revision: int
    authority: Authority
    access_id: str
    bindings: list[Binding]
    created_at: datetime
