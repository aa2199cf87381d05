"""Signing in with a token, and out again. The browser keeps a session, never the token itself."""

import re
from typing import Any
from urllib.parse import parse_qs, unquote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from requal.console import cookies, forms
from requal.console.serving import problem_page
from requal.console.visits import Visit
from requal.contract import limits, tokens
from requal.contract.errors import Refused
from requal.services.access import sessions
from requal.services.container import Services

# No segment starts with a dot or is empty, so no browser can read it as leading out of the console.
_CONSOLE_PATH = re.compile(r"/console(/[A-Za-z0-9][A-Za-z0-9._:@-]*)*")
_NOT_PAGES = ("/console/sign-in", "/console/sign-out", "/console/sign-on", "/console/sign-on/callback")


async def enter(services: Services, request: Request) -> Response:
    visit = Visit(services, request)
    then = request.query_params.get("next", "")
    path, query = destination(then)
    try:
        if request.method == "POST":
            form = await forms.read(request)
            query["workspace"] = form.get("workspace", "").strip()
            return await _admit(visit, form.get("token", "").strip(), path, query)
    except Refused as refused:
        visit.refusal = refused.problem
    return page(visit, then, query.get("workspace"))


def page(visit: Visit, then: str, workspace: str | None = None) -> Response:
    onward = f"?{urlencode({'next': then[: limits.URL_CHARS]})}" if then else ""
    provider_link = None
    if sign_on := visit.services.sign_on:
        # On the host that the provider comes back to, or the cookie that it sets would not be sent there.
        provider_link = f"{(sign_on.public_url or '').removesuffix('/')}/console/sign-on{onward}"
    return visit.render("sign_in.html", workspace=workspace, onward=onward, provider_link=provider_link)


async def leave(services: Services, request: Request) -> Response:
    visit = Visit(services, request)
    response = RedirectResponse("/console/sign-in", 303)
    if visit.token:
        try:
            forms.require_ticket(await forms.read(request), visit.token)
            await sessions.sign_out(services.core, visit.token)
        except Refused as refused:
            return problem_page(visit, refused)
        cookies.write(request, response, cookies.TOKEN, "")
    return response


async def _admit(visit: Visit, token: str, path: list[str], query: dict[str, Any]) -> Response:
    visit.choose_workspace({"workspace": query["workspace"]} if query["workspace"] else {})
    await visit.enter(token, anywhere=not query["workspace"])
    session = tokens.new_token()
    await visit.services.core.step(visit.caller, sessions.start, tokens.hash_token(session))
    response = RedirectResponse(visit.url(*path, **query), 303)
    cookies.write(visit.request, response, cookies.TOKEN, session)
    return response


def destination(given: str) -> tuple[list[str], dict[str, Any]]:
    """The parts of a console address, from which a new one is built. Anything else is the overview."""
    path, _, query = given[: limits.URL_CHARS].partition("?")
    path = unquote(path).removesuffix("/")
    if not _CONSOLE_PATH.fullmatch(path) or path in _NOT_PAGES:
        return [], {}
    fields = parse_qs(query).items()
    return path.split("/")[2:], {name: values if values[1:] else values[0] for name, values in fields}
