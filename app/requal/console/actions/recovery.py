"""Acting on grants and incidents, and recovering tasks."""

from operator import attrgetter

from requal.console.actions.base import Action, Done, write
from requal.console.forms import Form
from requal.console.pages import recovery
from requal.console.visits import Visit
from requal.contract.grants import HoldLift
from requal.contract.incidents import IncidentNote
from requal.contract.workspaces import Explanation
from requal.services.recovery import automatic, grants, incidents, plans


async def _recover(visit: Visit, _: str, form: Form) -> Done:
    given = recovery.wanted(visit, **form.only("reason", "require_review"))
    plan = await visit.write(plans.carry_out_previewed, given, form.get("previewed", ""))
    if plan.grant is None:
        return Done("repeated")
    if plan.applied:
        return Done("recover", recovery.origin(visit, given))
    return Done("requested", visit.url("grants", plan.grant.id))


ACTIONS = {
    "approve_grant": write(
        grants.approve, Explanation, "The grant is approved. Its grantee can now spend it."
    ),
    "deny_grant": write(grants.deny, Explanation, "The grant is denied."),
    "revoke_grant": write(grants.revoke, Explanation, "The grant is revoked.", attrgetter("revoked_by")),
    "resume_grant": write(automatic.resume, Explanation, "The grant is resumed."),
    "lift_hold": write(grants.lift_holds, HoldLift, "The hold is lifted."),
    "acknowledge": write(
        incidents.acknowledge, IncidentNote, "The incident is acknowledged.", attrgetter("acknowledged_by")
    ),
    "close": write(incidents.close, IncidentNote, "The incident is closed.", attrgetter("closed_by")),
    "recover": Action(_recover, "Recovered: back in the inbox, to pass the gate again."),
}

NOTICES = {
    "requested": "The grant is requested. Once an approver agrees, spend it from here or from your inbox.",
}
