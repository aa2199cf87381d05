"""Acting on grants and incidents, and recovering tasks."""

from functools import partial
from operator import attrgetter

from requal.console import selections
from requal.console.actions.base import Action, Done, write
from requal.console.forms import Form
from requal.console.pages import recovery
from requal.console.visits import Visit, parse
from requal.contract.errors import refusal
from requal.contract.grants import HoldLift
from requal.contract.incidents import IncidentNote
from requal.contract.workspaces import Explanation
from requal.services.recovery import automatic, grants, incidents, plans


async def _recover(visit: Visit, _: str, form: Form) -> Done:
    given = recovery.wanted(visit, **form.only("reason", "require_review"))
    counts = recovery.selected(visit)
    plan = await visit.write(plans.carry_out_previewed, given, counts, form.get("previewed", ""))
    if plan.grant is None:
        return Done("repeated")
    if plan.applied:
        return Done("recover", recovery.origin(visit, given))
    if len(counts) > 1:
        return Done("requested", visit.url("grants", state="pending", grantee=visit.caller.name))
    return Done("requested", visit.url("grants", plan.grant.id))


async def _decide_selected(decide: incidents.Decide, visit: Visit, _: str, form: Form) -> None:
    reason = parse(Explanation, form.only("reason")).reason
    await visit.write(incidents.decide_each, decide, _selected(form), reason)


async def _preview_selected(visit: Visit, _: str, form: Form) -> Done:
    await visit.read(incidents.require_counts, _selected(form))
    return Done("", visit.url("recover", incident=form.all("incident")))


def _selected(form: Form) -> dict[str, int]:
    if counts := selections.counts(form.all("incident")):
        return counts
    raise refusal("invalid_request", "No incident is selected. Tick one or more.")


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
    "acknowledge_selected": Action(
        partial(_decide_selected, incidents.acknowledge), "The selected incidents are acknowledged."
    ),
    "close_selected": Action(
        partial(_decide_selected, incidents.close), "The selected incidents are closed."
    ),
    "recover_selected": Action(_preview_selected, ""),
    "recover": Action(_recover, "Recovered: back in the inbox, to pass the gate again."),
}

NOTICES = {
    "requested": "The grant is requested. Once an approver agrees, spend it from here or from your inbox.",
}
