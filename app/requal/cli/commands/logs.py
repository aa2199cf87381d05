"""`requal logs`."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from requal.cli.options import connected

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.attempts import AttemptRecord

_FOLLOW_RETRY_SECONDS = 300
_POLL_SECONDS = 0.5


@click.command()
@click.argument("task")
@click.option("-f", "--follow", is_flag=True, help="Go on, through later attempts, until the task has ended.")
@click.option("-n", "--tail", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Start N lines back.")
@click.option("--attempt", "number", type=click.IntRange(1), metavar="N", help="[default: the latest]")
@connected
def logs(client: Client, out: Output, task: str, follow: bool, tail: int | None, number: int | None) -> None:
    """Print what a task's attempt has printed. With --json, as JSON Lines."""
    latest = client.tasks.get(task).attempt
    if (number or 1) > latest and not (follow and number is None):
        raise click.ClickException(f"Task {task!r} has had no attempt{f' {number}' if number else ''} yet.")
    if follow:
        client = client.with_options(retry_seconds=_FOLLOW_RETRY_SECONDS)
    for attempt in _attempts(client, task, number or latest or 1, go_on=follow and number is None):
        if follow:
            out.aside.line(f"Attempt {attempt.number}, by {attempt.claimant}:", "dim")
        line = None
        for line in client.attempts.logs(attempt.id, tail=tail, follow=follow):
            if out.as_json:
                out.json(line, indent=None)
            else:
                out.line(line.text.expandtabs(), "dim" if line.cut else "")
        if line is None:
            out.aside.line(f"Attempt {attempt.number} has no log. Logs are kept for a week at most.")
        tail = None


def _attempts(client: Client, task_id: str, number: int, *, go_on: bool) -> Iterator[AttemptRecord]:
    while True:
        task = client.tasks.get(task_id)
        if task.attempt >= number:
            yield next(one for one in client.tasks.attempts(task_id) if one.number == number)
            number += 1
        elif task.state in ("inbox", "active"):  # active, with a lapse that is yet to be recorded
            time.sleep(_POLL_SECONDS)
        else:
            return
        if not go_on:
            return


COMMANDS = [logs]
