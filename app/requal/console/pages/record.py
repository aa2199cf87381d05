"""The record of decisions: who approved, denied, resolved or granted what."""

from collections.abc import AsyncIterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, get_args

from pydantic import Field
from starlette.responses import Response, StreamingResponse

from requal.console.visits import Visit, parse
from requal.contract import limits
from requal.contract.base import Label, Page, Request
from requal.contract.decisions import DecisionKind, DecisionRecord
from requal.rules import spreadsheets
from requal.services.ledger import decisions
from requal.services.paging import Paging

_PAGE_ITEMS = 50

_Day = Annotated[date, Field(ge=date(2000, 1, 1), lt=date(2200, 1, 1))]


class _Filter(Request):
    since: _Day | None = None
    through: _Day | None = None
    actor: Label | None = None
    target: Label | None = None
    kind: DecisionKind | None = None

    def for_ledger(self) -> decisions.Filter:
        since = datetime.combine(self.since, time(), UTC) if self.since else None
        until = datetime.combine(self.through + timedelta(days=1), time(), UTC) if self.through else None
        return decisions.Filter(since, until, self.actor, self.target, (self.kind,) if self.kind else ())


async def search(visit: Visit) -> Response:
    given = visit.query(*_Filter.model_fields)
    wanted = visit.filters(_Filter, given)
    paging = visit.paging(_PAGE_ITEMS)
    page = await visit.read(decisions.search, wanted.for_ledger(), paging) if wanted else None
    return visit.render("record.html", page=page, given=given, kinds=get_args(DecisionKind))


async def as_csv(visit: Visit) -> Response:
    """All that match. The first page is read before the answer begins, so that a refusal is no file."""
    which = parse(_Filter, visit.query(*_Filter.model_fields)).for_ledger()

    async def read(cursor: str | None) -> Page[DecisionRecord]:
        return await visit.read(decisions.search, which, Paging(cursor, limits.PAGE_ITEMS))

    async def lines(page: Page[DecisionRecord]) -> AsyncIterator[str]:
        yield spreadsheets.BYTE_ORDER_MARK + spreadsheets.line(spreadsheets.DECISION_COLUMNS)
        while True:
            yield "".join(map(spreadsheets.decision_line, page.items))
            if page.next_cursor is None:
                return
            page = await read(page.next_cursor)

    headers = {"Content-Disposition": 'attachment; filename="decisions.csv"'}
    return StreamingResponse(lines(await read(None)), headers=headers, media_type="text/csv")
