import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing

from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from requal.api.routing import Call, Id, Paged, Wait, new_router
from requal.contract import limits
from requal.contract.base import Page
from requal.contract.events import Event
from requal.services.ledger import events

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


@router.get("/tasks/{task_id}/events")
async def list_task_events(call: Call, task_id: Id, paging: Paged) -> Page[Event]:
    """The task's chain, from its first event."""
    return await call.read(events.of_task, task_id, paging)


@router.get("/events")
async def follow_events(call: Call, paging: Paged, wait_seconds: Wait = 0) -> Page[Event]:
    """The feed, which never skips a late commit and always has a `next_cursor`. `now` starts at its end."""
    return await call.while_connected(events.follow(call.core, call.caller, paging, wait_seconds))


@router.get("/export", response_class=JsonLines)
async def export_ledger(call: Call, redact: bool = False) -> JsonLines:
    """The workspace's whole ledger, from one snapshot, for `requal verify`."""
    chunks = call.services.exporter.export(call.caller, redact=redact)
    return JsonLines(await anext(chunks), chunks)
