"""Evidence that an effect's body sent nothing.

A `ConnectError` speaks for one request. If the body made another before it (a redirect, a retry of its own,
a first step), the target may have acted. So httpx's two transports are wrapped, as tracing libraries wrap
them, to note each request that a running body makes. Outside a body the wrappers only pass the call on.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import httpx

from requal.client.link import OWN_REQUEST
from requal.client.retries import NEVER_SENT


class Witness:
    def __init__(self) -> None:
        self.started = 0
        self.unsent: list[BaseException] = []

    @property
    def may_have_sent(self) -> int:
        return self.started - len(self.unsent)

    def saw_nothing_leave(self, error: BaseException) -> bool:
        """Whether `error` ended a request that never left, and every other request ended likewise."""
        return error in self.unsent and self.may_have_sent == 0


# Effects may be nested, and what the inner one sends, the outer one has sent.
_witnesses: ContextVar[tuple[Witness, ...]] = ContextVar("requal_witnesses", default=())


@contextmanager
def watching(witness: Witness) -> Iterator[None]:
    _wrap_transports()
    before = _witnesses.get()
    _witnesses.set((*before, witness))
    try:
        yield
    finally:
        _witnesses.set(before)


@contextmanager
def _noted(request: httpx.Request) -> Iterator[None]:
    witnesses = () if OWN_REQUEST in request.extensions else _witnesses.get()
    for witness in witnesses:
        witness.started += 1
    try:
        yield
    except NEVER_SENT as error:
        for witness in witnesses:
            witness.unsent.append(error)
        raise


@functools.cache
def _wrap_transports() -> None:
    send = httpx.HTTPTransport.handle_request
    send_async = httpx.AsyncHTTPTransport.handle_async_request

    @functools.wraps(send)
    def noted(self: httpx.HTTPTransport, request: httpx.Request) -> httpx.Response:
        with _noted(request):
            return send(self, request)

    @functools.wraps(send_async)
    async def noted_async(self: httpx.AsyncHTTPTransport, request: httpx.Request) -> httpx.Response:
        with _noted(request):
            return await send_async(self, request)

    httpx.HTTPTransport.handle_request = noted  # type: ignore[method-assign]
    httpx.AsyncHTTPTransport.handle_async_request = noted_async  # type: ignore[method-assign]
