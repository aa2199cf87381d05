"""Single sign-on: to the provider, and back with a session."""

import logging
import secrets

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from requal.console import cookies, sign_in
from requal.console.visits import Visit
from requal.contract.errors import Refused, refusal
from requal.services.access.sign_on import SignOn
from requal.services.container import Services

CALLBACK = "/console/sign-on/callback"
_NEXT_CHARS = 1_000  # so that it fits in a cookie, percent-encoded

log = logging.getLogger(__name__)


async def begin(services: Services, request: Request) -> Response:
    secret, then = secrets.token_hex(32), request.query_params.get("next", "")
    try:
        address = await _configured(services).provider.address(secret, _callback(services, request))
    except Refused as refused:
        return _failed(Visit(services, request), refused, then)
    response = RedirectResponse(address, 303)
    kept = f"{secret} {then if then.isascii() and len(then) <= _NEXT_CHARS else ''}"
    cookies.write(request, response, cookies.SIGN_ON, kept)
    return response


async def finish(services: Services, request: Request) -> Response:
    visit = Visit(services, request)
    secret, _, then = cookies.read(request, cookies.SIGN_ON).partition(" ")
    try:
        token, home = await _configured(services).admit(
            services.core, secret, _callback(services, request), dict(request.query_params)
        )
        path, query = sign_in.destination(then)
        visit.choose_workspace({"workspace": query.get("workspace", home)})
    except Refused as refused:
        return _failed(visit, refused, then)
    response = RedirectResponse(visit.url(*path, **query), 303)
    cookies.write(request, response, cookies.TOKEN, token)
    cookies.write(request, response, cookies.SIGN_ON, "")
    return response


def _failed(visit: Visit, refused: Refused, then: str) -> Response:
    log.warning("A sign-on failed: %s", refused)  # the ledger has only those that succeed
    visit.refusal = refused.problem
    return sign_in.page(visit, then)


def _configured(services: Services) -> SignOn:
    if services.sign_on is None:
        raise refusal("not_found", "This server has no single sign-on. Sign in with a token.")
    return services.sign_on


def _callback(services: Services, request: Request) -> str:
    """A false Host gains nothing, since the provider only goes back to an address that it knows."""
    return (_configured(services).public_url or str(request.base_url)).removesuffix("/") + CALLBACK
