"""Signing in with a token, and out again."""

import re
from urllib.parse import parse_qsl, unquote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from requal.console import cookies, forms
from requal.console.serving import problem_page
from requal.console.visits import Visit
from requal.contract import limits
from requal.contract.errors import Refused
from requal.services.container import Services

# No segment starts with a dot or is empty, so no browser can read it as leading out of the console.
_CONSOLE_PATH = re.compile(r"/console(/[A-Za-z0-9][A-Za-z0-9._:@-]*)*")
_NOT_PAGES = ("/console/sign-in", "/console/sign-out")


async def enter(services: Services, request: Request) -> Response:
    visit = Visit(services, request)
    path, query = _destination(request.query_params.get("next", ""))
    try:
        if request.method == "POST":
            form = await forms.read(request)
            query["workspace"] = form.get("workspace", "").strip()
            return await _admit(visit, form.get("token", "").strip(), path, query)
    except Refused as refused:
        visit.refusal = refused.problem
        if refused.code == "no_access":
            refused.problem.detail = f"This token has no access to workspace {visit.workspace!r}."
    return visit.render("sign_in.html", workspace=query.get("workspace"))


async def leave(services: Services, request: Request) -> Response:
    visit = Visit(services, request)
    response = RedirectResponse("/console/sign-in", 303)
    if visit.token:
        try:
            forms.require_ticket(await forms.read(request), visit.token)
        except Refused as refused:
            return problem_page(visit, refused)
        cookies.write(request, response, cookies.TOKEN, "")
    return response


async def _admit(visit: Visit, token: str, path: list[str], query: dict[str, str]) -> Response:
    visit.choose_workspace({"workspace": query["workspace"]} if query["workspace"] else {})
    await visit.authenticate(token)
    response = RedirectResponse(visit.url(*path, **query), 303)
    cookies.write(visit.request, response, cookies.TOKEN, token)
    return response


def _destination(given: str) -> tuple[list[str], dict[str, str]]:
    """The parts of a console address, from which a new one is built. Anything else is the overview."""
    path, _, query = given[: limits.URL_CHARS].partition("?")
    path = unquote(path).removesuffix("/")
    if not _CONSOLE_PATH.fullmatch(path) or path in _NOT_PAGES:
        return [], {}
    return path.split("/")[2:], dict(parse_qsl(query))
