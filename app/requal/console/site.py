"""The console's addresses, and the headers that go with every answer."""

from functools import partial

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from requal.console import assets, login, serving, sign_in, sign_on
from requal.console.pages import (
    decisions,
    grants,
    incidents,
    logs,
    overview,
    policies,
    record,
    recovery,
    reference,
    targets,
    task,
    tasks,
    usage,
)
from requal.console.serving import View
from requal.console.visits import Visit
from requal.contract.errors import refusal
from requal.services.container import Services

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def _missing(_: Visit) -> Response:
    raise refusal("not_found", "The console has no such page.")


_PAGES: dict[str, View] = {
    "": overview.show,
    "/": overview.show,
    "/inbox": decisions.inbox,
    "/incidents": incidents.search,
    "/incidents/{id}": incidents.show,
    "/tasks": tasks.search,
    "/tasks/{id}": task.show,
    "/tasks/{id}/graph": task.graph,
    "/tasks/{id}/log": logs.follow,
    "/logs/{id}": logs.as_text,
    "/grants": grants.search,
    "/grants/new": grants.draft,
    "/grants/{id}": grants.show,
    "/operations/{id}": decisions.operation,
    "/reports/{id}": decisions.report,
    "/policies": policies.search,
    "/targets": targets.search,
    "/targets/{id}": targets.show,
    "/decisions": record.search,
    "/decisions.csv": record.as_csv,
    "/usage": usage.show,
    "/recover": recovery.preview,
    "/{page:path}": _missing,
}


def create_site(services: Services) -> ASGIApp:
    pages = [
        Route(f"/console{path}", partial(serving.serve, services, view), methods=["GET", "POST"])
        for path, view in _PAGES.items()
    ]
    router = Router(
        [
            Route("/", _to_console),
            Route("/docs", reference.show),
            Route("/console/static/{name}", assets.serve),
            Route("/console/sign-in", partial(sign_in.enter, services), methods=["GET", "POST"]),
            Route("/console/sign-out", partial(sign_in.leave, services), methods=["POST"]),
            Route("/console/sign-on", partial(sign_on.begin, services)),
            Route(sign_on.CALLBACK, partial(sign_on.finish, services)),
            Route("/console/login", partial(login.confirm, services), methods=["GET", "POST"]),
            *pages,
        ],
        redirect_slashes=False,
    )

    async def site(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await router(scope, receive, send_guarded)

    return site


async def _to_console(_: Request) -> Response:
    return RedirectResponse("/console", 302)
