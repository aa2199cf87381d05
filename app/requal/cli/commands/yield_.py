"""`requal yield`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.errors import Failure
from requal.cli.options import connected, json_value, own_attempt

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output


@click.command("yield")
@click.option("--until-children", is_flag=True, help="Until each of the task's children has ended.")
@click.option("--checkpoint", type=json_value, metavar="JSON", help="For the next attempt.")
@connected
def yield_(client: Client, out: Output, until_children: bool, checkpoint: Any) -> None:
    """From a program that a worker runs: hand the task back, and then exit.

    After --until-children, the program runs again with their results in its assignment.

    \b
      requal submit children.yaml && exec requal yield --until-children
    """
    if (attempt := own_attempt(client)) is None:
        raise Failure("This needs an attempt's token in REQUAL_TOKEN, as `requal worker` gives one.")
    task = attempt.yield_(checkpoint, until_children=until_children)
    out.show(task, f"Handed {task.id} back{', until its children have ended' if until_children else ''}.")


COMMANDS = [yield_]
