"""`/mcp`: a request is authenticated, bounded and parsed as a REST one is, and only then meets the SDK."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from starlette.types import Message, Receive, Scope, Send

from requal.api.mcp.loading import LazySdk
from requal.api.mcp.tools import SCOPE_KEY, Call
from requal.api.requests import JsonRequest
from requal.services.hub import Hub


@asynccontextmanager
async def mounted(app: FastAPI, hub: Hub) -> AsyncIterator[None]:
    """Serve `/mcp` for as long as the replica runs. Its route comes last, so no other one waits for it."""
    sdk = LazySdk()
    app.router.add_route("/mcp", _Endpoint(hub, sdk), methods=["POST"], include_in_schema=False)  # type: ignore[arg-type]
    try:
        yield
    finally:
        await asyncio.shield(sdk.close())


class _Endpoint:
    def __init__(self, hub: Hub, sdk: LazySdk) -> None:
        self._hub = hub
        self._sdk = sdk

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = JsonRequest(scope, receive)
        token, workspace = request.bearer_token(), request.workspace()
        caller = await self._hub.authenticator.authenticate(token, workspace, writes=True)
        await request.parse()
        request.declare_json()
        message = await request.json()
        scope[SCOPE_KEY] = Call(self._hub.core, caller, _take_arguments(message))
        serve = await self._sdk.app()
        await serve(scope, _starting_with(json.dumps(message).encode(), receive), send)


def _take_arguments(message: dict[str, Any]) -> dict[str, Any]:
    """Tools get their arguments from our parser: the SDK's would round numbers and refuse broken text."""
    match message:
        case {"method": "tools/call", "params": {"arguments": dict(arguments)}}:
            message["params"]["arguments"] = {}
            return arguments
    return {}


def _starting_with(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def next_message() -> Message:
        return unread.pop() if unread else await receive()

    return next_message
