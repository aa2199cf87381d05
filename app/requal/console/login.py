"""Where `requal login` gets its session. The terminal makes the token, and sends only its hash."""

import re

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from requal.console import forms
from requal.console.visits import Visit
from requal.contract import tokens
from requal.contract.errors import Refused, Unauthenticated, refusal
from requal.services.access import sessions
from requal.services.container import Services


async def confirm(services: Services, request: Request) -> Response:
    """The code must be typed, so that following somebody else's link gives them nothing."""
    visit = Visit(services, request)
    token_hash, is_done = request.query_params.get("key", ""), False
    try:
        visit.choose_workspace(visit.query("workspace"))
        await visit.authenticate(visit.token)
        if not re.fullmatch(tokens.SECRET_PATTERN, token_hash):
            raise refusal("invalid_request", "This link is not whole. Run `requal login` again.")
        if request.method == "POST":
            form = await forms.read(request)
            forms.require_ticket(form, visit.token)
            if re.sub(r"[\s-]", "", form.get("code", "")) != tokens.login_code(token_hash).replace("-", ""):
                raise refusal("invalid_request", "That is not the code that this link's terminal shows.")
            await services.core.step(visit.caller, sessions.start, token_hash)
            is_done = True
    except Unauthenticated:
        return RedirectResponse(visit.url("sign-in", next=visit.here()), 303)
    except Refused as refused:
        visit.refusal = refused.problem
    return visit.render("login.html", is_done=is_done)
