"""The preview of a recovery: of one task, of an incident's tasks, or of those that a grant covers."""

from typing import Any

from starlette.responses import Response

from requal.console.visits import Visit, parse
from requal.contract.recoveries import RecoveryPlanRequest
from requal.services.monitoring import triage
from requal.services.recovery import plans

# The rest are listed by id alone, since judging a task takes far longer than naming it.
_TASKS_IN_DETAIL = 50


def wanted(visit: Visit, **fields: Any) -> RecoveryPlanRequest:
    """The address says what to recover, for the preview and for its form alike."""
    tasks = list(visit.query("task_id").values())
    scope = visit.query("incident_id", "grant_id", "assignee")
    return parse(RecoveryPlanRequest, {"tasks": tasks, **scope, **fields})


def origin(visit: Visit, given: RecoveryPlanRequest) -> str:
    if given.incident_id:
        return visit.url("incidents", given.incident_id)
    return visit.url("tasks", given.tasks[0]) if given.tasks else visit.url("grants", given.grant_id or "")


async def preview(visit: Visit) -> Response:
    given = wanted(visit, dry_run=True)
    plan = await visit.write(plans.carry_out, given)
    return visit.render(
        "recover.html",
        given=given,
        plan=plan,
        previewed=plans.digest_of(plan),
        statuses=await visit.read(triage.statuses, [step.task_id for step in plan.steps[:_TASKS_IN_DETAIL]]),
        origin=origin(visit, given),
    )
