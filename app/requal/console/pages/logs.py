"""An attempt's log: its next lines for a page that follows it, and all of it as text."""

from collections.abc import AsyncIterator
from typing import Any

from starlette.responses import JSONResponse, Response, StreamingResponse

from requal.console.text import revealed
from requal.console.visits import Visit, parse
from requal.contract.base import Name, Request
from requal.contract.logs import LogPage
from requal.services.attempts import logs
from requal.services.monitoring import status
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work

_LINES_AT_ONCE = 1_000


class _Place(Request):
    attempt: Name | None = None


async def follow(visit: Visit) -> Response:
    """The lines after the cursor, the address at which to ask next, and the seconds to wait first."""
    place = parse(_Place, visit.query("attempt"))
    paging = visit.paging(_LINES_AT_ONCE)

    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        log = await logs.read(work, caller, place.attempt, paging, None) if place.attempt else None
        if log and (log.items or not log.ended):
            lines = [{"text": revealed(line.text), "note": bool(line.cut)} for line in log.items]
            has_more = log.ended or len(lines) == paging.limit
            return {"lines": lines, "next": visit.here(cursor=log.next_cursor), "wait": 0 if has_more else 1}
        task = await status.task(work, caller, visit.id)
        if task.attempt_id == place.attempt:
            return {"lines": [], "next": visit.here(), "wait": 3}
        lines = [{"text": f"[Attempt {task.attempt}]", "note": True}]
        return {"lines": lines, "next": visit.here(attempt=task.attempt_id, cursor=None), "wait": 0}

    return JSONResponse(await visit.read(look))


async def as_text(visit: Visit) -> Response:
    async def read(cursor: str | None) -> LogPage:
        return await visit.read(logs.read, visit.id, Paging(cursor, _LINES_AT_ONCE), None)

    async def lines(log: LogPage) -> AsyncIterator[str]:
        while True:
            yield "".join(f"{revealed(line.text)}\n" for line in log.items)
            if len(log.items) < _LINES_AT_ONCE:
                return
            log = await read(log.next_cursor)

    return StreamingResponse(lines(await read(None)), media_type="text/plain")
