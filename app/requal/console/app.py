"""Where the console joins the app."""

from functools import cached_property

from fastapi import FastAPI
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from requal.services.container import Services


def install(app: FastAPI, services: Services) -> None:
    """Plain routes after the API's own: the spec leaves them out, and no API request is tried on them."""
    console = _OnFirstUse(services)
    app.router.routes += [Route(path, console) for path in ("/", "/docs", "/console", "/console/{page:path}")]


class _OnFirstUse:
    """A replica that no browser visits never loads the pages or their templates."""

    def __init__(self, services: Services) -> None:
        self._services = services

    @cached_property
    def _site(self) -> ASGIApp:
        from requal.console.site import create_site

        return create_site(self._services)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._site(scope, receive, send)
