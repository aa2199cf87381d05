"""Bounds the memory that large bodies take, without letting a slow sender hold up anybody else.

A large body goes to a temporary file while it arrives, and is given memory only once it is whole.
"""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from tempfile import TemporaryFile
from weakref import WeakValueDictionary

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from requal.contract import limits
from requal.contract.errors import refusal

_WAIT_SECONDS = 20


class _Budget:
    """A body may take half of what is free, so larger ones always leave room for a smaller one."""

    def __init__(self) -> None:
        self.free_bytes = 5 * limits.BODY_BYTES  # four of the largest at once
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def reserve(self, size: int) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                while 2 * size > self.free_bytes:
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            detail = "Too many large requests are under way, and nothing was changed. Try again shortly."
            raise refusal("overloaded", detail) from None
        self.free_bytes -= size
        try:
            yield
        finally:
            self.free_bytes += size
            self._freed.set()


class Uploads:
    """It steps in once a route has read much, hence after authentication, and lets go with the answer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._uncollected_bytes = 0
        self._memory = _Budget()
        self._by_token: WeakValueDictionary[str, _Budget] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET" or _size(scope) <= limits.LARGE_BODY_BYTES:
            await self._app(scope, receive, send)
            return
        received = 0

        async def receive_within_budget() -> Message:
            nonlocal received
            message = await receive()
            size = received + len(message.get("body", b""))
            if received <= limits.LARGE_BODY_BYTES < size and (token := _token(scope)):
                own = self._by_token.setdefault(token, _Budget())
                await reserved.enter_async_context(own.reserve(_size(scope)))
                message = await self._receive_rest(message, receive, reserved)
            received += len(message.get("body", b""))
            return message

        async with AsyncExitStack() as reserved:
            await self._app(scope, receive_within_budget, send)
            self._collect_after(received)

    async def _receive_rest(self, message: Message, receive: Receive, reserved: AsyncExitStack) -> Message:
        """As one message. It stops just past the limit, for the route to refuse."""
        with TemporaryFile() as file:
            size = file.write(message["body"])
            try:
                async with asyncio.timeout(limits.UPLOAD_SECONDS):
                    while message.get("more_body") and size <= limits.BODY_BYTES:
                        message = await receive()
                        size += file.write(message.get("body", b""))
            except TimeoutError:
                detail = f"The body took over {limits.UPLOAD_SECONDS} s to arrive. Send it in smaller parts."
                raise refusal("body_too_large", detail) from None
            if message["type"] == "http.disconnect":
                return message
            await reserved.enter_async_context(self._memory.reserve(size))
            file.seek(0)
            return {**message, "body": file.read()}

    def _collect_after(self, received: int) -> None:
        """A refused body lives on in its traceback's cycle, and the collector counts objects, not bytes."""
        self._uncollected_bytes += received
        if self._uncollected_bytes >= limits.BODY_BYTES // 2:
            self._uncollected_bytes = 0
            gc.collect()


def _size(scope: Scope) -> int:
    """At most. The parser holds a body to its declared length, and refuses one that is chunked as well."""
    declared = dict(scope["headers"]).get(b"content-length", b"")
    return int(declared) if declared.isdigit() else limits.BODY_BYTES


def _token(scope: Scope) -> str:
    """The console's forms have none: they are read before anyone is known, and have a small limit."""
    if not scope["path"].startswith(("/v1/", "/mcp", "/gateway/")):
        return ""
    headers = Headers(scope=scope)
    return headers.get("authorization", "").partition(" ")[2].strip() or headers.get("x-api-key", "")
