"""Puts the routes together."""

from typing import Any

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from requal.api import (
    attempts,
    channels,
    deliveries,
    events,
    grants,
    health,
    incidents,
    metrics,
    openapi,
    operations,
    principals,
    problems,
    pushes,
    questions,
    schedules,
    targets,
    tasks,
    workspaces,
)
from requal.api.direct import Shortcut
from requal.api.middleware import RequestLog
from requal.services.hub import Hub

# Routes are tried in order, so the busiest come first.
_ROUTERS = (
    attempts,
    tasks,
    operations,
    questions,
    grants,
    incidents,
    events,
    schedules,
    deliveries,
    channels,
    pushes,
    metrics,
    targets,
    workspaces,
    principals,
    health,
)
_ROUTES = [route for module in _ROUTERS for route in module.router.routes]
_SHORTCUT = Shortcut(_ROUTES)


class App(FastAPI):
    def __init__(self, hub: Hub | None) -> None:
        """With no hub it serves nothing, but can describe itself."""
        super().__init__(routes=list(_ROUTES), docs_url=None, redoc_url=None, redirect_slashes=False)
        self.state.hub = hub
        self.add_middleware(RequestLog, metrics=hub.metrics if hub else None)
        problems.install(self)
        self._shortcut = RequestLog(_SHORTCUT, hub.metrics if hub else None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        serve = self._shortcut if _SHORTCUT.takes(scope) else super().__call__
        await serve(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            self.openapi_schema = openapi.document(self)
        return self.openapi_schema
