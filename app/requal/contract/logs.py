"""What an attempt prints. It is for people to watch, and counts for nothing."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from requal.contract import documents, limits
from requal.contract.base import Answer, Counter, Name, Page, Request, example


def _cleaned(line: Any) -> Any:
    return documents.clean_text(line) if isinstance(line, str) else line


class LogWrite(Request):
    model_config = example(lines=["Collected 412 tests.", "All passed."])

    lines: list[Annotated[str, BeforeValidator(_cleaned)]] = Field(min_length=1, max_length=limits.LOG_LINES)
    cut: Counter = 0
    """How many lines the writer had to drop just before these."""


class LogItem(LogWrite):
    model_config = example(attempt_id="att_0198c2f4a1b27c3d9e5f60718293a4b5", lines=["All passed."])

    attempt_id: Name


class LogBatch(Request):
    items: list[LogItem] = Field(min_length=1, max_length=limits.BATCH_ITEMS)


class LogLength(Answer):
    lines: int
    """How many the attempt has written in all, kept or not."""


class LogLine(Answer):
    number: int
    at: datetime
    """When it reached the server."""
    text: str
    cut: int = 0
    """If not 0, this is Requal's note that so many lines, up to this number, were not kept."""


class LogPage(Page[LogLine]):
    """It always has a `next_cursor`, since more may be written."""

    ended: bool
    """The attempt has ended, and this page reaches its last line."""
