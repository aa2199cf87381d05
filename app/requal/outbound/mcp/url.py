"""A server at a URL. The SDK speaks the protocol, and `Outbound` makes each call, under its rules."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

import httpx2
from mcp.client.streamable_http import LAST_EVENT_ID, MCP_SESSION_ID, streamable_http_client

from requal.contract import limits
from requal.contract.connections import ConnectionRequest
from requal.outbound.http import CallFailed, Outbound
from requal.outbound.mcp.transport import SessionLost

# The SDK posts each message in the context of the task that sent it.
CALL_HEADERS: ContextVar[Mapping[str, str]] = ContextVar("CALL_HEADERS")

# With these, the server has turned the request away before any tool saw it.
_TURNED_AWAY = (307, 308, 401, 403, 429)
_SET_BY_OUTBOUND = ("host", "content-length", "connection", "user-agent", "accept-encoding")


@asynccontextmanager
async def reaching(outbound: Outbound, connection: ConnectionRequest) -> AsyncIterator[tuple[Any, Any]]:
    """Yield the SDK's two streams. A call's `CallFailed` is among the causes of the SDK's error."""
    assert connection.url
    async with (
        httpx2.AsyncClient(transport=_Transport(outbound, connection), trust_env=False) as client,
        streamable_http_client(
            connection.url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, outbound: Outbound, connection: ConnectionRequest) -> None:
        self._outbound = outbound
        self._connection = connection

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and LAST_EVENT_ID not in request.headers:
            return httpx2.Response(405)  # we take no unprompted messages, so hold no stream open for them
        try:
            return await self._exchange(request)
        except CallFailed as failure:
            failure.may_have_arrived |= request.method != "POST"  # it asks for the rest of an earlier answer
            raise httpx2.NetworkError(str(failure)) from failure

    async def _exchange(self, request: httpx2.Request) -> httpx2.Response:
        connection = self._connection
        headers = httpx2.Headers({n: v for n, v in request.headers.items() if n not in _SET_BY_OUTBOUND})
        headers.update({"accept-encoding": "identity", **connection.headers, **CALL_HEADERS.get({})})
        reply = await self._outbound.request(
            request.method,
            connection.url or "",
            await request.aread(),
            {name.title(): value for name, value in headers.items()},
            connection.timeout_seconds,
            limits.TARGET_ANSWER_BYTES,
        )
        if reply.status in (400, 404) and MCP_SESSION_ID in headers:
            # Only the 404 is the protocol's word for it, and so proves that nothing was done.
            raise SessionLost(f"its server answered {reply.status}", may_have_arrived=reply.status == 400)
        if reply.status in _TURNED_AWAY or 300 <= reply.status < 400:
            has_arrived = reply.status not in _TURNED_AWAY
            raise CallFailed(f"its server answered {reply.status}", may_have_arrived=has_arrived)
        # Without Content-Encoding, so that nothing is inflated past the limit.
        kept = {name: value for name in ("content-type", MCP_SESSION_ID) if (value := reply.header(name))}
        return httpx2.Response(reply.status, headers=kept, content=reply.body)
