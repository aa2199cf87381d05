from datetime import datetime

from sqlalchemy import Index, PrimaryKeyConstraint

from requal.store.tables.base import Row, Str, Time


class AnswerRow(Row):
    """The answer to a request that had an Idempotency-Key, committed with the request's changes."""

    credential: Str[str]
    key: Str[str]
    fingerprint: Str[str]
    body: Str[str]  # JSON; a long one is deflated, in base64
    # With the caller's own token, these two yield again the secrets that were taken out of `body`.
    salt: Str[str]
    secrets: int
    created_at: Time[datetime]


class AnswerTable(AnswerRow, table=True):
    __tablename__ = "answers"
    __table_args__ = (PrimaryKeyConstraint("credential", "key"), Index("answers_by_age", "created_at"))
