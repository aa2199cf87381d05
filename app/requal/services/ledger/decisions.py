"""Who approved, denied, resolved or granted what, and when."""

import json
import re
from datetime import UTC, datetime, timedelta
from typing import Any

from requal.contract.base import Page
from requal.contract.decisions import DecisionRecord
from requal.services.paging import Paging, bad_cursor, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import decisions as store
from requal.store.queries.decisions import Place
from requal.store.queries.events import Filter

__all__ = ["Filter", "search"]

_PAGE_ITEMS = 100  # arguments can be large
_CURSOR = re.compile(r"([0-9]{1,17})-([0-9]{1,18})-(.+)")
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


async def search(work: Work, caller: Caller, which: Filter, paging: Paging) -> Page[DecisionRecord]:
    """Newest first."""
    caller.require_reader()
    paging = Paging(paging.cursor, min(paging.limit, _PAGE_ITEMS))
    found = await store.newest(work.db, which, _place(paging.cursor), paging.limit + 1)
    return page_of([_decision(record) for record in found], paging, _cursor)


def _decision(record: Any) -> DecisionRecord:
    data = json.loads(record["body"])["data"]
    decision = DecisionRecord.model_validate(dict(record))
    decision.reason = json.loads(record["payload"] or "{}").get("reason")
    decision.outcome = "awaiting_approval" if data.get("asks_approval") else data.get("outcome")
    if record["asked"]:
        decision.grant_id = decision.subject.removeprefix("grant/")
        decision.terms = json.loads(record["asked"])["data"]
    return decision


def _cursor(decision: DecisionRecord) -> str:
    return f"{(decision.at - _EPOCH) // _MICROSECOND}-{decision.seq}-{decision.subject}"


def _place(cursor: str | None) -> Place | None:
    if cursor is None:
        return None
    if (found := _CURSOR.fullmatch(cursor)) is None:
        raise bad_cursor()
    return Place(_EPOCH + int(found[1]) * _MICROSECOND, found[3], int(found[2]))
