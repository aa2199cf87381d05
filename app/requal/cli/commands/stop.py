"""`requal stop`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from requal.cli.commands.status import show_stop
from requal.cli.errors import Exit, leave
from requal.cli.options import connected, reason_option
from requal.cli.text import joined
from requal.contract._states import state_text

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.tasks import TaskHeader


@click.command()
@click.argument("tasks", metavar="TASK...", nargs=-1, required=True)
@reason_option("Why, for the ledger. A forced stop needs one.")
@click.option(
    "--force", is_flag=True, help="For an approver: end it with no word from the worker, unconfirmed."
)
@click.option("--checked", is_flag=True, help="After --force: record that you have seen the work ended.")
@connected
def stop(
    client: Client, out: Output, tasks: tuple[str, ...], reason: str | None, force: bool, checked: bool
) -> None:
    """Stop tasks, for good.

    A task that a worker holds is `stopping` until that worker confirms. Of several tasks, those that can be
    stopped are, and the command exits 1 if any could not.
    """
    if checked:
        if force or reason is None or len(tasks) > 1:
            raise click.UsageError("--checked takes one task whose stop was forced, and a --reason.")
        out.show(client.tasks.check_stop(tasks[0], reason=reason), _render)
        return
    if len(tasks) == 1:
        out.show(client.tasks.stop(tasks[0], reason=reason, force=force), _render)
        return
    tasks = tuple(dict.fromkeys(tasks))
    items = client.tasks.stop_many(tasks, reason=reason, force=force)
    rows = [
        (task, out.verdict(item.answer.state), _caveats(item.answer))
        if item.answer
        else (task, "refused", item.problem and item.problem.detail)
        for task, item in zip(tasks, items, strict=True)
    ]
    out.show({"items": items}, lambda out, _: out.table(("Task", "State", "Detail"), rows))
    if any(item.problem for item in items):
        leave(Exit.NOT_GOOD)


def _render(out: Output, task: TaskHeader) -> None:
    out.line(f"{task.id} is {state_text(task)}.", "bold")
    if task.stop:
        show_stop(out, task.stop)
    if task.state == "stopping":
        out.next_steps([("See whether the stop has been confirmed:", ["status", task.id])])


def _caveats(task: TaskHeader) -> str | None:
    if (stop := task.stop) is None:
        return None
    return joined(
        "confirmed" if stop.confirmed else "unconfirmed",
        stop.unsettled_operations and f"unsettled operations: {joined(*stop.unsettled_operations)}",
        stop.unconfirmed_attempts and f"may still run: {joined(*stop.unconfirmed_attempts)}",
        by="; ",
    )


COMMANDS = [stop]
