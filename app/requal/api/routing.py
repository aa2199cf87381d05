"""What every route under `/v1` has in common: it is authenticated, bounded, and answered once per key."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from requal.api.requests import JsonRequest
from requal.contract import limits
from requal.contract._headers import WORKSPACE_CREATED
from requal.contract.base import Name
from requal.contract.documents import clean_text
from requal.contract.errors import Refused, refusal
from requal.services.access import workspaces
from requal.services.access.authentication import Keyed
from requal.services.container import Services
from requal.services.paging import Paging
from requal.services.runtime.calls import AuthenticatedCall
from requal.services.runtime.idempotency import Replayed

T = TypeVar("T")
_Handler = Callable[[JsonRequest], Coroutine[Any, Any, Response]]

# Marks the one route whose answer must never be given twice.
SINGLE_USE = "x-single-use"
PROBLEMS = "x-problems"
# Where in the ASGI scope the call is kept, for its route and for the request log.
CALL = "requal.call"


@dataclass(frozen=True, slots=True)
class HttpCall(AuthenticatedCall):
    request: Request
    services: Services

    async def while_connected(self, long_poll: Coroutine[Any, Any, T]) -> T:
        """Gives up when the client does, so that no task is dispatched to a worker that has gone."""

        async def watch(scope: asyncio.Timeout) -> None:
            while (await self.request.receive())["type"] != "http.disconnect":
                continue
            scope.reschedule(0)

        try:
            async with asyncio.timeout(None) as scope:
                watcher = asyncio.create_task(watch(scope))
                try:
                    with self.core.quotas.parking(self.caller.credential):
                        return await long_poll
                finally:
                    watcher.cancel()
                    long_poll.close()  # if it was refused, it never started
        except TimeoutError:
            raise ClientDisconnect from None


async def _call(request: Request) -> HttpCall:
    call: HttpCall = request.scope[CALL]
    return call


async def _paging(
    cursor: Annotated[str | None, Query(max_length=700, pattern=r"^[^\x00]*$")] = None,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_ITEMS)] = 100,
) -> Paging:
    return Paging(cursor or None, limit)


Call = Annotated[HttpCall, Depends(_call)]
Paged = Annotated[Paging, Depends(_paging)]
Id = Annotated[Name, Path()]
Wait = Annotated[float, Query(ge=0, le=limits.WAIT_SECONDS, description="How long to wait, for a long poll.")]


class AuthenticatedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = self.authenticated(super().get_route_handler())

        async def handle_json(request: Request) -> Response:
            return await handle(JsonRequest(request.scope, request.receive).declare_json())

        return handle_json

    def authenticated(self, handle: _Handler) -> _Handler:
        """Not a dependency, since FastAPI reads a stranger's whole body before it solves any."""
        parameters = {parameter.alias for parameter in get_flat_params(self.dependant)}
        writes = self.methods != {"GET"}
        honours_key = self.methods == {"POST"} and SINGLE_USE not in (self.openapi_extra or {})

        async def authenticate_and_handle(request: JsonRequest) -> Response:
            services: Services = request.app.state.services
            token = request.bearer_token()
            key = request.idempotency_key() if honours_key else None
            keyed = Keyed(key, request.fingerprint) if key else None
            try:
                caller = await services.authenticator.authenticate(token, request.workspace(), keyed)
                _refuse_unknown_parameters(request, parameters)
                if self.body_field:
                    await request.parse()
                call = request.scope[CALL] = HttpCall(services.core, caller, request, services)
                response = await handle(request)
                if writes and not caller.workspace_existed:
                    with suppress(Refused):  # the write is committed, and must be answered so
                        if await call.read(workspaces.exists):
                            response.headers[WORKSPACE_CREATED] = caller.workspace
                return response
            except Replayed as replayed:
                return self.answer(replayed.body, {"Idempotency-Replayed": "true"})

        return authenticate_and_handle

    def answer(self, body: bytes, headers: dict[str, str] | None = None) -> Response:
        return Response(body, self.status_code or 200, headers, "application/json")


def _refuse_unknown_parameters(request: Request, known: set[str]) -> None:
    # A misspelt filter would otherwise answer with everything, as if it had been applied.
    for name in request.query_params if request.scope["query_string"] else ():
        if name not in known:
            raise refusal("invalid_request", f"This route has no query parameter {clean_text(name[:80])!r}.")


def new_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=AuthenticatedRoute,
        generate_unique_id_function=lambda route: route.name,
    )


def refuses(*codes: str, single_use: bool = False) -> dict[str, Any]:
    """The problems that a route can answer with, beyond those that any can. For its `openapi_extra`."""
    return {PROBLEMS: list(codes), **({SINGLE_USE: True} if single_use else {})}
