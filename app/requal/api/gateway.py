"""`/gateway/{target}/{path}`, for an SDK or curl, whose API key is the attempt's token."""

import asyncio
import base64
import re
from contextlib import suppress
from string import punctuation
from urllib.parse import quote, unquote

from fastapi import FastAPI, Response
from pydantic import TypeAdapter, ValidationError
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from requal.api import problems
from requal.api.mcp.app import TargetEndpoint
from requal.api.requests import JsonRequest
from requal.api.routing import CALL, HttpCall
from requal.contract import limits
from requal.contract.base import Label
from requal.contract.errors import Refused, refusal
from requal.contract.operations import SEND_WAIT_SECONDS
from requal.contract.tokens import ATTEMPT_PREFIX
from requal.rules import http_requests
from requal.services.container import Services
from requal.services.gateway.requests import Answer, Request

_LABEL = TypeAdapter(Label)
_PREFERRED_WAIT = re.compile(r"(?:^|,)\s*wait\s*=\s*\"?([0-9]{1,9})", re.IGNORECASE)
# A target's page must not run as one of ours, beside the console.
_INERT = [("content-security-policy", "sandbox; default-src 'none'"), ("x-content-type-options", "nosniff")]


def install(app: FastAPI, services: Services, mcp: TargetEndpoint) -> None:
    """A plain route, which the spec leaves out: its requests and answers are the target's.

    It comes first, since it is busy and would otherwise be tried after every route of the API.
    """
    app.router.routes.insert(0, _Endpoint(services, mcp).route)


class _Endpoint:
    def __init__(self, services: Services, mcp: TargetEndpoint) -> None:
        self._services = services
        self._mcp = mcp
        self.route = Route("/gateway/{address:path}", self)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self.route  # for the log and the metrics: only FastAPI's own routes set it
        services, request = self._services, JsonRequest(scope, receive)
        caller = await services.authenticator.authenticate(_token(request), request.workspace())
        call = scope[CALL] = HttpCall(services.core, caller, request, services)
        target, path = _address(scope)
        if not path and await services.gateway.kind_of(caller, target) == "mcp":
            await self._mcp.serve(call, request, target, _wait_seconds(request), send)
            return
        try:
            asking = services.gateway.call(
                caller, await _describe(request, target, path), _wait_seconds(request)
            )
            response = _respond(await call.while_connected(asking))
        except Refused as refused:
            response = problems.respond(refused)
            if refused.problem.operation_id:
                response.headers["Requal-Operation"] = refused.problem.operation_id
        await response(scope, receive, send)


def _token(request: JsonRequest) -> str:
    """Wherever an SDK puts its API key."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(given).decode().partition(":")
            return password if password and not user.startswith(ATTEMPT_PREFIX) else user
    if token := given.strip() or request.headers.get("x-api-key"):
        return token
    raise refusal("unauthenticated", "Give the attempt's token as the API key: bearer, basic or X-API-Key.")


def _address(scope: Scope) -> tuple[str, str]:
    # Not the decoded path, in which an escaped slash looks like any other.
    target, _, path = scope["raw_path"].decode("latin-1")[1:].partition("/")[2].partition("/")
    return _label(unquote(target), "A target's name"), path


async def _describe(request: JsonRequest, target: str, path: str) -> Request:
    method, scope = request.method, request.scope
    headers = {name: ", ".join(request.headers.getlist(name)) for name in set(request.headers)}
    if method not in http_requests.METHODS:
        raise refusal("method_not_allowed", f"The gateway takes {', '.join(http_requests.METHODS)}.")
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise refusal("invalid_request", "Policy cannot read a compressed body. Send it as it is.")
    query, content_type = quote(scope["query_string"], safe=punctuation), headers.get("content-type", "")
    action, arguments, content = http_requests.describe(
        method, f"/{path}", query, content_type, await _body(request)
    )
    key = headers.get("requal-key")
    return Request(
        target,
        "http",
        action,
        arguments,
        content,
        headers,
        key=None if key is None else _label(key, "Requal-Key"),
        read_only=method in ("GET", "HEAD"),
        idempotent=method in ("PUT", "DELETE"),
    )


async def _body(request: JsonRequest) -> bytes:
    if request.method in http_requests.BODILESS:
        if request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers:
            raise refusal("invalid_request", f"A {request.method} takes no body.")
        return b""
    try:
        async with asyncio.timeout(limits.UPLOAD_SECONDS):
            return await request.exact_body()
    except TimeoutError:
        raise refusal("body_too_large", f"The body took over {limits.UPLOAD_SECONDS} s to arrive.") from None


def _label(text: str, what: str) -> str:
    try:
        return _LABEL.validate_python(text)
    except ValidationError:
        raise refusal("invalid_request", f"{what} takes 1 to {limits.LABEL_CHARS} characters.") from None


def _wait_seconds(request: JsonRequest) -> int:
    found = _PREFERRED_WAIT.search(",".join(request.headers.getlist("prefer")))
    return min(int(found[1]), limits.WAIT_SECONDS) if found else SEND_WAIT_SECONDS


def _respond(answer: Answer) -> Response:
    headers = [*answer.reply.headers, *_INERT]
    if answer.operation_id:
        headers.append(("requal-operation", answer.operation_id))
    if answer.replayed:
        headers.append(("requal-replayed", "true"))
    response = Response(answer.reply.body, answer.reply.status)
    if "content-length" in dict(headers):  # of what a HEAD asks about
        del response.headers["content-length"]
    response.raw_headers += [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
    return response
