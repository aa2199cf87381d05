"""Large bodies take turns, so that the memory they need is bounded however many are sent at once."""

import asyncio
import gc
from contextlib import AsyncExitStack
from weakref import WeakValueDictionary

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from requal.contract import limits
from requal.contract.errors import refusal

_AT_ONCE = 4
_AT_ONCE_FOR_A_TOKEN = 2
_TURN_SECONDS = 20


class Uploads:
    """A turn begins once a route has read so much, hence after authentication, and ends with the answer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._uncollected_bytes = 0
        self._all_turns = asyncio.Semaphore(_AT_ONCE)
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET" or _is_small(scope):
            await self._app(scope, receive, send)
            return
        received, deadline = 0, None

        async def receive_in_turn() -> Message:
            nonlocal received, deadline
            message = await _receive_by(receive, deadline)
            was_small = received <= limits.LARGE_BODY_BYTES
            received += len(message.get("body", b""))
            if was_small and received > limits.LARGE_BODY_BYTES and (token := _token(scope)):
                await self._take_turn(token, turn)
                deadline = asyncio.get_running_loop().time() + limits.UPLOAD_SECONDS
            if not message.get("more_body"):
                deadline = None
            return message

        async with AsyncExitStack() as turn:
            await self._app(scope, receive_in_turn, send)
            self._collect_after(received)

    def _collect_after(self, received: int) -> None:
        """A refused body lives on in its traceback's cycle, and the collector counts objects, not bytes."""
        self._uncollected_bytes += received
        if self._uncollected_bytes >= limits.BODY_BYTES // 2:
            self._uncollected_bytes = 0
            gc.collect()

    async def _take_turn(self, token: str, turn: AsyncExitStack) -> None:
        own = self._turns.setdefault(token, asyncio.Semaphore(_AT_ONCE_FOR_A_TOKEN))
        try:
            async with asyncio.timeout(_TURN_SECONDS):
                await turn.enter_async_context(own)
                await turn.enter_async_context(self._all_turns)
        except TimeoutError:
            detail = "Too many large requests are under way, and nothing was changed. Try again shortly."
            raise refusal("overloaded", detail) from None


def _is_small(scope: Scope) -> bool:
    """The parser holds a body to its declared length, and refuses one that is chunked as well."""
    declared = dict(scope["headers"]).get(b"content-length", b"")
    return declared.isdigit() and int(declared) <= limits.LARGE_BODY_BYTES


def _token(scope: Scope) -> str:
    """The console's forms have none: they are read before anyone is known, and have a small limit."""
    is_api = scope["path"].startswith(("/v1/", "/mcp"))
    return Headers(scope=scope).get("authorization", "").partition(" ")[2].strip() if is_api else ""


async def _receive_by(receive: Receive, deadline: float | None) -> Message:
    if deadline is None:
        return await receive()
    try:
        async with asyncio.timeout_at(deadline):
            return await receive()
    except TimeoutError:
        detail = f"The body took over {limits.UPLOAD_SECONDS} s to arrive. Send it in smaller parts."
        raise refusal("body_too_large", detail) from None
