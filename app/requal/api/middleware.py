"""Gives each request an id, logs and times it, and turns a fault into a problem that gives nothing away."""

import asyncio
import logging
import os
import re
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from requal.api.problems import CLIENT_CLOSED_REQUEST, respond
from requal.api.routing import CALL
from requal.contract.errors import refusal
from requal.services.monitoring.metrics import Metrics

log = logging.getLogger("requal.requests")

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
_HEADER = b"x-request-id"
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
# Not `overloaded`, which promises that nothing was changed.
_CUT_SHORT = (
    "This replica shut down before it could answer, so the call may or may not have taken effect. "
    "Try again with the same Idempotency-Key."
)


class RequestLog:
    def __init__(self, app: ASGIApp, metrics: Metrics | None) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request_id, started, status = _request_id(scope), time.perf_counter(), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (_HEADER, request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except asyncio.CancelledError:  # at the end of a shutdown, which uvicorn would answer with a 500
            if not status:
                await respond(refusal("database_unavailable", _CUT_SHORT))(scope, receive, send_with_id)
            raise
        except Exception:
            if status:
                raise
            log.exception("A request failed", extra={"request_id": request_id})
            detail = f"This is a fault in Requal. Its log has the cause, under the request id {request_id}."
            await respond(refusal("internal_error", detail))(scope, receive, send_with_id)
        finally:
            seconds = time.perf_counter() - started
            _log(scope, request_id, status, seconds)
            if self._metrics:
                self._metrics.observe(*_route(scope), status, seconds)


def _request_id(scope: Scope) -> str:
    given: bytes = next((value for name, value in scope["headers"] if name == _HEADER), b"")
    return given.decode() if _REQUEST_ID.fullmatch(given) else os.urandom(8).hex()


def _route(scope: Scope) -> tuple[str, str]:
    """These stand for the method and the path, which a caller wrote and could vary without end."""
    method = scope["method"] if scope["method"] in _METHODS else "OTHER"
    return method, getattr(scope.get("route"), "path", "(no route)")


def _log(scope: Scope, request_id: str, status: int, seconds: float) -> None:
    # The ledger already tells of all that succeeded, and every worker that leaves gives up a long poll.
    level = logging.INFO if status >= 400 and status != CLIENT_CLOSED_REQUEST else logging.DEBUG
    if log.isEnabledFor(level):
        call = scope.get(CALL)
        who = {"principal": call.caller.name, "workspace": call.caller.workspace} if call else {}
        extra = {"request_id": request_id, "duration_ms": round(seconds * 1000, 1), **who}
        log.log(level, "%s %s %d", *_route(scope), status, extra=extra)
