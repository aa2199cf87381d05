"""Changing the limits of a task, a queue or the workspace."""

from typing import Any

from requal.console.actions.base import Action, write
from requal.console.forms import Form
from requal.console.visits import Visit, parse
from requal.contract.tasks import TaskLimits
from requal.contract.usage import BudgetRequest
from requal.contract.workspaces import QueueSettings, RateRequest, WorkspaceSettings
from requal.services.access import workspaces
from requal.services.tasks import allowances, own_limits, queues


def _capacity_and_budget(form: Form) -> dict[str, Any]:
    """A field that was left empty removes its limit."""
    return {"capacity": form.get("capacity"), "budget": form.only(*BudgetRequest.model_fields) or None}


async def _limit_queue(visit: Visit, name: str, form: Form) -> None:
    given = {**_capacity_and_budget(form), "rate": form.only(*RateRequest.model_fields) or None}
    await visit.write(queues.configure, name, parse(QueueSettings, given))


async def _limit_workspace(visit: Visit, _: str, form: Form) -> None:
    await visit.write(workspaces.configure, parse(WorkspaceSettings, _capacity_and_budget(form)))


ACTIONS = {
    "set_budget": write(own_limits.set_budget, BudgetRequest, "The budget is changed."),
    "raise_limits": write(allowances.raise_limits, TaskLimits, "The limit is raised."),
    "limit_queue": Action(_limit_queue, "The queue's limits are changed."),
    "limit_workspace": Action(_limit_workspace, "The workspace's limits are changed."),
}
