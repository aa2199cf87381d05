"""Every error leaves as an RFC 9457 problem."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from requal.contract.errors import Refused, invalid_request, refusal

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
CLIENT_CLOSED_REQUEST = 499


def respond(refused: Refused) -> Response:
    problem = refused.problem
    absent = {name for name, value in problem if value is None}
    return Response(
        problem.model_dump_json(exclude=absent), problem.status, _HEADERS.get(problem.status), MEDIA_TYPE
    )


def install(app: FastAPI) -> None:
    @app.exception_handler(Refused)
    async def refused(_: Request, error: Refused) -> Response:
        return respond(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # The first part of a location only says "body", "query" or "path".
        return respond(invalid_request([{**found, "loc": found["loc"][1:]} for found in error.errors()]))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        if error.status_code != 405:
            return respond(refusal("not_found", "There is no such route. They are listed at /openapi.json."))
        response = respond(refusal("method_not_allowed", f"This route does not take {request.method}."))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, __: ClientDisconnect) -> Response:
        return Response(status_code=CLIENT_CLOSED_REQUEST)
