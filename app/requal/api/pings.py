"""`/ping/{key}`: the healthchecks protocol, in which the URL is the only credential."""

import asyncio
from contextlib import suppress
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.requests import ClientDisconnect

from requal.api import problems
from requal.contract import limits
from requal.contract.errors import InvalidRequest, Refused
from requal.rules import pings as rules
from requal.services.schedules import pings

_METHODS = ["HEAD", "GET", "POST", "PUT"]
_HEADERS = {"Ping-Body-Limit": str(limits.PING_BODY_BYTES), "Cache-Control": "no-store"}


def install(app: FastAPI, public_url: str | None) -> None:
    """The spec leaves it out: the protocol is not ours."""
    app.state.public_url = public_url
    app.add_api_route("/ping/{address:path}", _ping, methods=_METHODS, include_in_schema=False)


def prefix(request: Request) -> str:
    """What comes before the key in a ping URL."""
    return f"{str(request.app.state.public_url or request.base_url).rstrip('/')}/ping/"


async def _ping(request: Request) -> Response:
    try:
        ping = rules.parse(request.path_params["address"], request.query_params.get("rid"))
    except InvalidRequest as invalid:  # which is a 400 in this protocol
        return problems.respond(Refused(invalid.problem.model_copy(update={"status": 400})))
    await pings.receive(request.app.state.services.core, ping, partial(_start_of_body, request))
    return PlainTextResponse("OK", headers=_HEADERS)


async def _start_of_body(request: Request) -> bytes:
    """No body loses its ping. The rest is read and dropped, or its sender would meet a closed socket."""
    kept, received = bytearray(), 0
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(limits.UPLOAD_SECONDS):
            async for chunk in request.stream():
                kept += chunk[: limits.PING_BODY_BYTES + rules.KEY_CHARS - len(kept)]
                if (received := received + len(chunk)) > limits.BODY_BYTES:
                    break
    return bytes(kept)
