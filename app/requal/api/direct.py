"""A short way through the busiest routes.

FastAPI's layers, and its working out at each request how to supply a route's parameters, cost more than most
of our use cases. So a route that takes only the call, ids from its path and a body, and answers with a
model, is called directly. FastAPI still describes it, and serves all the others.
"""

from collections.abc import Awaitable, Callable, Iterable
from inspect import isclass, signature
from typing import Any

from fastapi import Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError, create_model
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

from requal.api import problems
from requal.api.requests import JsonRequest
from requal.contract.errors import Refused, invalid_request

Direct = Callable[[Any, JsonRequest], Awaitable[BaseModel]]


def direct(route: APIRoute) -> Direct | None:
    """None if the route needs more."""
    if not (taken := _plain_parameters(route)):
        return None
    body_model, in_path = taken["given"], {name: taken[name] for name in route.param_convertors}
    path_model = create_model("Path", **in_path)

    async def run(call: Any, request: JsonRequest) -> BaseModel:
        try:
            ids = vars(path_model.model_validate(request.path_params)) if in_path else {}
            given = body_model.model_validate(await request.json())
        except ValidationError as error:
            raise invalid_request(error.errors(include_url=False, include_input=False)) from None
        answer: BaseModel = await route.endpoint(call=call, given=given, **ids)
        return answer

    return run


class Shortcut:
    """An ASGI app for the POSTs whose routes are direct."""

    def __init__(self, routes: Iterable[BaseRoute]) -> None:
        posts = [route for route in routes if isinstance(route, APIRoute) and route.methods == {"POST"}]
        self._handlers = {
            route.path: route.get_route_handler() for route in posts if _plain_parameters(route)
        }
        self._fixed = {route.path: route for route in posts if not route.param_convertors}
        self._patterned = [route for route in posts if route.param_convertors]

    def takes(self, scope: Scope) -> bool:
        """If it does, the scope now names the route, as FastAPI's would."""
        if scope.get("method") != "POST":
            return False
        route, ids = self._find(scope["path"])
        if route is None or route.path not in self._handlers:
            return False
        scope.update(route=route, path_params=ids)
        return True

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._handlers[scope["route"].path](JsonRequest(scope, receive))
        except Refused as refused:
            response = problems.respond(refused)
        except ClientDisconnect:
            response = Response(status_code=problems.CLIENT_CLOSED_REQUEST)
        await response(scope, receive, send)

    def _find(self, path: str) -> tuple[APIRoute | None, dict[str, str]]:
        if path not in self._fixed:
            for route in self._patterned:
                if found := route.path_regex.match(path):
                    return route, found.groupdict()
        return self._fixed.get(path), {}


def _plain_parameters(route: APIRoute) -> dict[str, Any] | None:
    """Their types by name, or None if the route is not direct."""
    taken = {name: one.annotation for name, one in signature(route.endpoint).parameters.items()}
    if taken.keys() != {"call", "given", *route.param_convertors}:
        return None
    models = taken["given"], route.response_model
    return taken if all(isclass(kind) and issubclass(kind, BaseModel) for kind in models) else None
