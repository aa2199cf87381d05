"""Calls the busiest routes directly, since FastAPI's routing and dependency solving would slow them.

They are declared like any other route, and pass through the same middleware, authentication and exception
handlers. One that asks for more than that is refused at start-up. All other routes go through FastAPI.
"""

from collections.abc import Iterable
from inspect import signature
from typing import Any

from fastapi import Response
from fastapi.datastructures import DefaultPlaceholder
from pydantic import create_model
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

from requal.api.requests import JsonRequest, validated
from requal.api.routing import CALL, AuthenticatedRoute
from requal.services.runtime import idempotency

BUSIEST = (
    "create_task",
    "create_tasks",
    "claim_tasks",
    "report",
    "report_many",
    "heartbeat_many",
    "review_many",
)
_UNSUPPORTED = (
    "dependencies",
    "response_model_include",
    "response_model_exclude",
    "response_model_exclude_unset",
    "response_model_exclude_defaults",
    "response_model_exclude_none",
)


class DirectRoute:
    def __init__(self, route: AuthenticatedRoute) -> None:
        types: dict[str, Any] = {n: one.annotation for n, one in signature(route.endpoint).parameters.items()}
        unsupported = [option for option in _UNSUPPORTED if getattr(route, option)]
        unsupported += types.keys() ^ {"call", "given", *route.param_convertors}
        if not isinstance(route.response_class, DefaultPlaceholder):
            unsupported.append("response_class")
        if unsupported:
            raise TypeError(
                f"{route.name} is called directly, without {unsupported}. Take it out of BUSIEST."
            )
        self.route = route
        self.handle = route.authenticated(self._run)
        self._body = types["given"]
        self._path = create_model("Path", **{name: types[name] for name in route.param_convertors})

    async def _run(self, request: JsonRequest) -> Response:
        ids = vars(validated(self._path, request.path_params)) if request.path_params else {}
        call = request.scope[CALL]
        answer = await self.route.endpoint(
            call=call, given=validated(self._body, await request.json()), **ids
        )
        return self.route.answer(idempotency.encode(call.caller, answer))


def busiest(routes: Iterable[BaseRoute]) -> list[DirectRoute]:
    by_name = {route.name: route for route in routes if isinstance(route, AuthenticatedRoute)}
    return [DirectRoute(by_name[name]) for name in BUSIEST]


def select(routes: list[DirectRoute], scope: Scope) -> bool:
    """If one of them serves this request, the scope now names it, as FastAPI's would."""
    for direct in routes if scope.get("method") == "POST" else ():
        if found := direct.route.path_regex.match(scope["path"]):
            scope.update(direct=direct, route=direct.route, path_params=found.groupdict())
            return True
    return False


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    request = JsonRequest(scope, receive)
    try:
        response = await scope["direct"].handle(request)
    except Exception as error:
        handlers = request.app.exception_handlers
        if (kind := next((kind for kind in type(error).__mro__ if kind in handlers), None)) is None:
            raise
        response = await handlers[kind](request, error)
    await response(scope, receive, send)
