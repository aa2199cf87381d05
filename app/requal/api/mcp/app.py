"""An MCP request is authenticated, bounded and parsed as a REST one is, and only then meets the SDK."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from fastapi import FastAPI
from starlette.types import Message, Receive, Scope, Send

from requal.api.mcp.loading import LazySdk
from requal.api.mcp.tools import Call
from requal.api.requests import JsonRequest
from requal.api.routing import CALL, HttpCall
from requal.contract.errors import refusal
from requal.services.container import Services

TARGET_CALL = "requal.target_call"

_LOOPBACK_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?")


@asynccontextmanager
async def mounted(app: FastAPI, services: Services, public_url: str | None) -> AsyncIterator[None]:
    """Serve `/mcp` for as long as the replica runs. Its route comes last, so no other one waits for it."""
    sdk = LazySdk("requal.api.mcp.sdk")
    endpoint = _Endpoint(services, sdk, public_url)
    app.router.add_route("/mcp", endpoint, methods=["POST"], include_in_schema=False)  # type: ignore[arg-type]
    try:
        yield
    finally:
        await asyncio.shield(sdk.close())


class _Endpoint:
    def __init__(self, services: Services, sdk: LazySdk, public_url: str | None) -> None:
        self._services = services
        self._sdk = sdk
        self._public_url = public_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = JsonRequest(scope, receive)
        _check_origin(request, self._public_url)
        caller = await self._services.authenticator.authenticate(request.bearer_token(), request.workspace())
        await request.parse()
        request.declare_json()
        message = await request.json()
        scope[CALL] = Call(self._services.core, caller, _take_arguments(message))
        serve = await self._sdk.app()
        await serve(scope, _starting_with(json.dumps(message).encode(), receive), send)


class TargetCall(NamedTuple):
    call: HttpCall
    target: str
    arguments: dict[str, Any]
    wait_seconds: int


class TargetEndpoint:
    """`/gateway/{target}`, for a target of the kind `mcp`."""

    def __init__(self, public_url: str | None) -> None:
        self._sdk = LazySdk("requal.api.mcp.gateway")
        self._public_url = public_url

    async def serve(
        self, call: HttpCall, request: JsonRequest, target: str, wait_seconds: int, send: Send
    ) -> None:
        _check_origin(request, self._public_url)
        if request.method != "POST":
            raise refusal("method_not_allowed", "This target is called with an MCP client, by POST.")
        await request.parse()
        message = await request.declare_json().json()
        request.scope[TARGET_CALL] = TargetCall(call, target, _take_arguments(message), wait_seconds)
        serve = await self._sdk.app()
        # The call itself listens for the client's hanging up, so the SDK hears nothing after the body.
        await serve(request.scope, _starting_with(json.dumps(message).encode(), asyncio.Future), send)

    async def close(self) -> None:
        await self._sdk.close()


def _check_origin(request: JsonRequest, public_url: str | None) -> None:
    """Not against Host, with which the Origin of a page that has rebound its name agrees."""
    public_origin = public_url and _origin_of(public_url)
    for origin in request.headers.getlist("origin"):
        if not _LOOPBACK_ORIGIN.fullmatch(origin) and _origin_of(origin) != public_origin:
            raise refusal(
                "no_access", "This Origin may not use MCP. Only loopback and REQUAL_PUBLIC_URL's may."
            )


def _origin_of(url: str) -> str:
    origin = "/".join(url.lower().split("/")[:3])
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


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
