"""The preview of a recovery: of one task, of incidents' tasks, or of those that a grant covers."""

from typing import Any

from starlette.responses import Response

from requal.console import selections
from requal.console.visits import Visit, parse
from requal.contract.recoveries import RecoveryPlanRequest
from requal.services.monitoring import triage
from requal.services.recovery import plans

# The rest are listed by id alone, since judging a task takes far longer than naming it.
_TASKS_IN_DETAIL = 50


def selected(visit: Visit) -> dict[str, int]:
    return selections.counts(visit.request.query_params.getlist("incident"))


def wanted(visit: Visit, **fields: Any) -> RecoveryPlanRequest:
    """The address says what to recover, for the preview and for its form alike."""
    tasks = list(visit.query("task_id").values())
    scope = visit.query("incident_id", "grant_id", "assignee")
    if counts := selected(visit):
        tasks, scope = [], {"incident_id": next(iter(counts))}  # the service puts each in its place
    return parse(RecoveryPlanRequest, {"tasks": tasks, **scope, **fields})


def origin(visit: Visit, given: RecoveryPlanRequest) -> str:
    if selected(visit):
        return visit.url("incidents")
    if given.incident_id:
        return visit.url("incidents", given.incident_id)
    return visit.url("tasks", given.tasks[0]) if given.tasks else visit.url("grants", given.grant_id or "")


async def preview(visit: Visit) -> Response:
    given, counts = wanted(visit, dry_run=True), selected(visit)
    if counts:
        plan = await visit.write(plans.carry_out_for_each, given, counts)
    else:
        plan = await visit.write(plans.carry_out, given)
    return visit.render(
        "recover.html",
        given=given,
        incidents=len(counts),
        plan=plan,
        previewed=plans.digest_of(plan),
        statuses=await visit.read(triage.statuses, [step.task_id for step in plan.steps[:_TASKS_IN_DETAIL]]),
        origin=origin(visit, given),
    )
