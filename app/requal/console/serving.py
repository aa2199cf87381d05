"""What every page has in common. A form is posted to its own page, which can so show a refusal in place."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from requal.console import absences, actions, cookies, forms, tones
from requal.console.actions.base import Done
from requal.console.visits import Visit
from requal.contract.base import DEFAULT
from requal.contract.documents import canonical, digest
from requal.contract.errors import Refused, Unauthenticated
from requal.services.access import workspaces
from requal.services.access.authentication import Keyed
from requal.services.container import Services
from requal.services.runtime.idempotency import Replayed

View = Callable[[Visit], Awaitable[Response]]


async def serve(services: Services, view: View, request: Request) -> Response:
    visit = Visit(services, request)
    try:
        visit.choose_workspace(visit.query("workspace"))
        await visit.enter(visit.token, anywhere=_names_nothing(visit))
        if visit.workspace != visit.query("workspace").get("workspace", DEFAULT):
            return RedirectResponse(visit.here(), 303)
        if not visit.caller.workspace_existed:  # only an admin gets into one, and any form would create it
            return await _offer_workspace(visit)
        if request.method == "POST" and (done := await _act(visit)):
            response: Response = RedirectResponse(done.then or visit.here(), 303)
            cookies.write(request, response, cookies.NOTICE, done.notice)
            return response
        if visit.refusal:  # the refused form's key must not go with what the page itself does
            await visit.authenticate(visit.token)
        return await _show(visit, view)
    except Unauthenticated:
        return RedirectResponse(f"/console/sign-in?{urlencode({'next': visit.here()})}", 303)
    except Refused as refused:
        return problem_page(visit, refused)


def problem_page(visit: Visit, refused: Refused) -> Response:
    return visit.render("problem.html", refused.problem.status, problem=refused.problem)


def _names_nothing(visit: Visit) -> bool:
    """An id, a form or an open page belongs to one workspace, and must not pass for another's."""
    request = visit.request
    return request.method == "GET" and not (
        request.path_params or request.query_params or absences.is_refresh(request)
    )


async def _offer_workspace(visit: Visit) -> Response:
    if visit.request.method == "POST":
        form = await forms.read(visit.request)
        forms.require_ticket(form, visit.token)
        if form.get("do") == "create_workspace":
            await visit.services.core.step(visit.caller, workspaces.lock_to_configure)
            return RedirectResponse(visit.url(), 303)
    return visit.render("new_workspace.html", 404)


async def _act(visit: Visit) -> Done | None:
    """None if the page is to answer the form itself, as when the service has refused it."""
    form = await forms.read(visit.request)
    ticket = forms.require_ticket(form, visit.token)
    if form.get("do") == "ask":
        visit.form = form  # It changes nothing, and is posted only to keep what was typed out of addresses.
        return None

    async def fingerprint() -> str:
        return digest(canonical([visit.here(), form.fields]))

    try:
        await visit.authenticate(visit.token, Keyed(ticket, fingerprint))
        return await actions.perform(visit, form)
    except Replayed:
        return Done("repeated")
    except Refused as refused:
        if refused.code == "idempotency_key_reused":
            refused.problem.detail = "This form was sent before, with another answer. That first one stands."
        visit.form, visit.refusal = form, refused.problem
        return None


async def _show(visit: Visit, view: View) -> Response:
    # A page that refreshes itself in another tab must not take the notice that is meant for this one.
    if not (is_refresh := absences.is_refresh(visit.request)):
        key = cookies.read(visit.request, cookies.NOTICE)
        visit.notice, visit.notice_tone = actions.NOTICES.get(key), tones.notice_tone(key)
    response = await view(visit)
    if visit.notice:
        cookies.write(visit.request, response, cookies.NOTICE, "")
    if visit.now and not is_refresh:
        absences.note(visit.request, response, visit.now)
    return response
