"""Puts the routes together."""

from functools import cache

from fastapi import FastAPI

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


def create_app(hub: Hub | None) -> FastAPI:
    """With no hub it serves nothing, but can describe itself."""
    app = FastAPI(
        routes=[route for module in _ROUTERS for route in module.router.routes],
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.hub = hub
    app.openapi = cache(lambda: openapi.document(app))  # type: ignore[method-assign]
    app.add_middleware(RequestLog, metrics=hub.metrics if hub else None)
    problems.install(app)
    return app
