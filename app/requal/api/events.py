import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Query
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, AwareDatetime
from starlette.types import Message, Receive, Scope, Send

from requal.api.routing import Call, Id, Paged, Wait, new_router
from requal.contract import limits
from requal.contract.base import Label, Name, Page
from requal.contract.decisions import DecisionKind, DecisionRecord
from requal.contract.events import Event
from requal.services.ledger import decisions, events

log = logging.getLogger(__name__)

router = new_router("Ledger")


class _ReaderPaused(Exception):
    pass


class JsonLines(StreamingResponse):
    media_type = "application/jsonl"

    def __init__(self, first: str, rest: AsyncGenerator[str, None], status_code: int = 200) -> None:
        async def chunks() -> AsyncGenerator[str, None]:
            yield first
            async for chunk in rest:
                yield chunk

        super().__init__(chunks(), status_code)
        self._rest = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_or_give_up(message: Message) -> None:
            try:
                async with asyncio.timeout(limits.EXPORT_PAUSE_SECONDS):
                    await send(message)
            except TimeoutError:
                raise _ReaderPaused from None

        try:
            async with aclosing(self._rest):  # frees its connection at once if the reader leaves
                await super().__call__(scope, receive, send_or_give_up)
        except* _ReaderPaused:
            log.warning("An export was cut off: its reader paused for %d s", limits.EXPORT_PAUSE_SECONDS)


def _in_utc(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("is too far off")
    return moment.astimezone(UTC)


_Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]


async def _filter(
    since: Annotated[_Moment | None, Query(description="At this time or later.")] = None,
    until: Annotated[_Moment | None, Query(description="Before this time.")] = None,
    actor: Annotated[str | None, Query(max_length=limits.NAME_CHARS, pattern=r"^[^\x00]+$")] = None,
    target: Label | None = None,
) -> decisions.Filter:
    return decisions.Filter(since, until, actor, target)


_Filtered = Annotated[decisions.Filter, Depends(_filter)]


@router.get("/tasks/{task_id}/events")
async def list_task_events(call: Call, task_id: Id, paging: Paged) -> Page[Event]:
    """The task's chain, from its first event."""
    return await call.read(events.of_task, task_id, paging)


@router.get("/events")
async def follow_events(
    call: Call,
    which: _Filtered,
    kind: Annotated[list[Name], Query(default_factory=list, max_length=20)],
    paging: Paged,
    wait_seconds: Wait = 0,
) -> Page[Event]:
    """The feed, which never skips a late commit and always has a `next_cursor`. `now` starts at its end."""
    which = which._replace(kinds=tuple(kind))
    return await call.while_connected(events.follow(call.core, call.caller, which, paging, wait_seconds))


@router.get("/decisions")
async def list_decisions(
    call: Call,
    which: _Filtered,
    kind: Annotated[list[DecisionKind], Query(default_factory=list, max_length=20)],
    paging: Paged,
) -> Page[DecisionRecord]:
    """Who approved, denied, resolved or granted what, newest first. At most 100 a page."""
    return await call.read(decisions.search, which._replace(kinds=tuple(kind)), paging)


@router.get("/export", response_class=JsonLines)
async def export_ledger(call: Call, redact: bool = False) -> JsonLines:
    """The workspace's whole ledger, from one snapshot, for `requal verify`."""
    chunks = call.services.exporter.export(call.caller, redact=redact)
    return JsonLines(await anext(chunks), chunks)
