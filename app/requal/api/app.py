"""Puts the routes together."""

from functools import cached_property
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from requal.api import (
    attempts,
    channels,
    config,
    deliveries,
    direct,
    events,
    grants,
    health,
    incidents,
    logs,
    metrics,
    openapi,
    operations,
    policies,
    principals,
    problems,
    pushes,
    questions,
    schedules,
    secrets,
    targets,
    tasks,
    workspaces,
)
from requal.api.middleware import RequestLog
from requal.services.container import Services

# Routes are tried in order, so the busier come first.
_ROUTERS = (
    attempts,
    tasks,
    operations,
    questions,
    logs,
    grants,
    incidents,
    events,
    schedules,
    deliveries,
    channels,
    pushes,
    metrics,
    policies,
    targets,
    secrets,
    config,
    workspaces,
    principals,
    health,
)
_ROUTES = [route for module in _ROUTERS for route in module.router.routes]
_BUSIEST = direct.busiest(_ROUTES)


class App(FastAPI):
    def __init__(self, services: Services | None) -> None:
        """With no services it serves nothing, but can describe itself."""
        super().__init__(routes=list(_ROUTES), docs_url=None, redoc_url=None, redirect_slashes=False)
        if self.router.dependencies:  # the routes are built once, and shared by every app
            raise TypeError("An app's dependencies would not reach its routes. Add them in `new_router`.")
        self.state.services = services
        self.add_middleware(RequestLog, metrics=services.metrics if services else None)
        problems.install(self)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        await (self._direct if direct.select(_BUSIEST, scope) else super().__call__)(scope, receive, send)

    @cached_property
    def _direct(self) -> ASGIApp:
        app: ASGIApp = direct.serve
        for middleware, args, options in reversed(self.user_middleware):
            app = middleware(app, *args, **options)
        return app

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            self.openapi_schema = openapi.document(self)
        return self.openapi_schema
