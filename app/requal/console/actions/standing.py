"""Asking for a standing grant."""

from pydantic import Field

from requal.console.actions.base import Action, Done
from requal.console.forms import Form
from requal.console.visits import Visit, parse
from requal.contract import limits
from requal.contract.base import Request
from requal.contract.grants import GrantRequest, ScopeRequest
from requal.services.recovery import grants


class _Term(Request):
    hours: int = Field(ge=1, le=limits.GRANT_TTL_SECONDS // limits.HOUR)


async def _request(visit: Visit, _: str, form: Form) -> Done:
    scope = {name: form.get(name, "").replace(",", " ").split() for name in ScopeRequest.model_fields}
    given = {
        **form.only("reason", "max_uses", "max_uses_per_task"),
        "scope": parse(ScopeRequest, scope),
        "automatic": form.all("automatic"),
        "ttl_seconds": parse(_Term, form.only("hours")).hours * limits.HOUR,
    }
    grant = await visit.write(grants.request, parse(GrantRequest, given))
    return Done(
        "standing_requested" if grant.state == "pending" else "request_standing",
        visit.url("grants", grant.id),
    )


ACTIONS = {"request_standing": Action(_request, "The grant is in effect.")}

NOTICES = {"standing_requested": "The grant is requested. It takes effect once an approver agrees."}
