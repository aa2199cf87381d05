"""`requal recover`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.errors import Exit, leave
from requal.cli.options import connected, reason_option
from requal.cli.text import counted

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.recoveries import RecoveryPlan


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@click.option("--incident", "incident_id", metavar="ID", help="Recover this incident's tasks.")
@click.option("--grant", "grant_id", metavar="ID", help="Spend this grant: on TASK..., or on all it covers.")
@reason_option("Why, for the new grant.")
@click.option("--assignee", metavar="NAME", help="Give the tasks to this principal.")
@click.option("--require-review", is_flag=True, help="Have them reviewed, even if they had waived it.")
@click.option(
    "--attempt", "expected_attempt", type=int, metavar="N", help="The one task's attempt that you diagnosed."
)
@click.option("--dry-run", is_flag=True, help="Show what would be done, and do nothing.")
@connected
def recover(client: Client, out: Output, tasks: tuple[str, ...], **how: Any) -> None:
    """Return tasks to the inbox, under a grant.

    It requests a grant that fits and spends it. Unless you are an admin, an approver must first approve the
    grant. Exits 1 if anything is left: a task skipped, or the grant awaiting its approver.
    """
    if not (tasks or how["incident_id"] or how["grant_id"]):
        raise click.UsageError("Name the tasks, or give --incident or --grant.")
    if not (how["reason"] or how["grant_id"] or how["dry_run"]):
        raise click.UsageError("Say why, with --reason.")
    plan = client.recoveries.run(tasks, **how)
    out.show(plan, lambda out, plan: _render(out, plan, dry_run=how["dry_run"]))
    if plan.skipped or plan.more or (plan.steps and not (plan.applied or how["dry_run"])):
        leave(Exit.NOT_GOOD)


def _render(out: Output, plan: RecoveryPlan, *, dry_run: bool) -> None:
    out.line(_headline(plan, dry_run=dry_run), "bold")
    if plan.steps:
        rows = [(step.task_id, step.action, step.expected_attempt) for step in plan.steps]
        out.table(("Task", "Action", "After attempt"), rows, indent=2)
    if plan.skipped:
        out.heading(f"Skipped {counted(len(plan.skipped), 'task')}")
        out.table(("Task", "Code", "Why"), [(s.task_id, s.code, s.detail) for s in plan.skipped], indent=2)
    if plan.more:
        out.line("There are more tasks than one recovery can take. Run this again for the rest.")
    if plan.applied and plan.steps:
        out.next_steps(
            [("The gate decides each dispatch. See where a task stands:", ["status", plan.steps[0].task_id])]
        )
    elif plan.grant and plan.grant.state == "pending":
        out.next_steps(
            [
                ("An approver other than you runs:", ["grants", "approve", plan.grant.id]),
                ("Then spend the grant:", ["recover", "--grant", plan.grant.id]),
            ]
        )


def _headline(plan: RecoveryPlan, *, dry_run: bool) -> str:
    tasks = counted(len(plan.steps), "task")
    if not plan.steps:
        return "There is nothing to recover."
    if dry_run or plan.grant is None:
        return f"This would recover {tasks}. Nothing was changed."
    if plan.applied:
        return f"Recovered {tasks} under the grant {plan.grant.id}."
    return f"Nothing is recovered yet: the grant {plan.grant.id}, for {tasks}, awaits an approver."


COMMANDS = [recover]
