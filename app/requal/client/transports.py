"""All that differs between the sync client and the async one: how to send, and how to wait.

The rest is written once, as coroutines. A blocking transport never suspends them, so `finish` can run one to
its end with no event loop.
"""

import ssl
import time
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, aclosing, closing, nullcontext
from typing import Any, TypeVar, cast

import anyio
import httpx

T = TypeVar("T")
Sink = Callable[[bytes], object]

# Long polls hold a connection each, and must never make a heartbeat queue for one. An idle connection is
# dropped before a server's usual five seconds are up, so that `begin` does not meet one that is closing.
IDLE_SECONDS = 3
_POOL = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=IDLE_SECONDS)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    coroutine.close()
    raise RuntimeError("A call on the sync client tried to wait for an event loop.")


def _verification(url: str) -> ssl.SSLContext | bool:
    # Loading the root certificates takes longer than most calls, and plain HTTP has no use for them.
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http://") else True


class BlockingTransport:
    blocking = True

    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    @staticmethod
    def connect(url: str, *, direct: bool) -> httpx.Client:
        """`direct` passes by any proxy that the environment names."""
        if direct:
            return httpx.Client(transport=httpx.HTTPTransport(verify=_verification(url), limits=_POOL))
        return httpx.Client(verify=_verification(url), limits=_POOL)

    async def send(self, request: httpx.Request, sink: Sink | None) -> httpx.Response:
        with closing(self.http.send(request, stream=True, follow_redirects=False)) as response:
            if sink and response.is_success:
                for chunk in response.iter_bytes():
                    sink(chunk)
            else:
                response.read()
        return response

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def shielded(self) -> AbstractContextManager[object]:
        return nullcontext()


class AsyncTransport:
    blocking = False

    def __init__(self, http: httpx.AsyncClient) -> None:
        self.http = http

    @staticmethod
    def connect(url: str, *, direct: bool) -> httpx.AsyncClient:
        if direct:
            transport = httpx.AsyncHTTPTransport(verify=_verification(url), limits=_POOL)
            return httpx.AsyncClient(transport=transport)
        return httpx.AsyncClient(verify=_verification(url), limits=_POOL)

    async def send(self, request: httpx.Request, sink: Sink | None) -> httpx.Response:
        async with aclosing(await self.http.send(request, stream=True, follow_redirects=False)) as response:
            if sink and response.is_success:
                async for chunk in response.aiter_bytes():
                    sink(chunk)
            else:
                await response.aread()
        return response

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    def shielded(self) -> AbstractContextManager[object]:
        """Lets a cancelled task make one more call."""
        return anyio.CancelScope(shield=True)


Transport = BlockingTransport | AsyncTransport
