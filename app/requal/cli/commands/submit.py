"""`requal submit`: a task graph from a file."""

from __future__ import annotations

from pathlib import PurePath
from typing import TYPE_CHECKING

import click

from requal.cli.errors import Failure
from requal.cli.options import connected, own_attempt
from requal.cli.text import counted, shortened

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.tasks import Task, TaskSpec


@click.command()
@click.argument("file")
@click.option("--dry-run", is_flag=True, help="Show how the file reads, and submit nothing. Needs no server.")
@click.option("--encoding", metavar="NAME", help="The file's encoding, unless it is UTF-8, UTF-16 or UTF-32.")
@connected
def submit(client: Client, out: Output, file: str, dry_run: bool, encoding: str | None) -> None:
    """Create the tasks in a YAML or JSON file, all or none.

    FILE holds a list of tasks, a `tasks` key with that list, or one task. - is standard input. Under an
    attempt's token, they are children of its task.

    \b
        - {id: dev, title: Fix the parser}
        - id: qa
          title: Verify the fix
          input: {build: 412}
          prerequisites: [dev]

    A task has the fields of TaskSpec, on the server's /docs page. A file takes up to 1,000 tasks and 16 MiB,
    in one YAML document or several. Beside `tasks`, keys that start with x- may hold anchors. Dates stay
    text. What YAML readers disagree on, such as an unquoted no, 1.10 or 0755, is refused: quote it.
    """
    specs = _read(file, encoding)
    if not dry_run:
        attempt = own_attempt(client)
        _show(out, attempt.create_children(specs) if attempt else client.tasks.create_many(specs))
    elif out.as_json:
        out.json({"tasks": [spec.model_dump(exclude_unset=True) for spec in specs]})
    else:
        _table(out, specs)
        out.line(f"Read {counted(len(specs), 'task')}. Nothing was submitted.")


def _read(file: str, encoding: str | None) -> list[TaskSpec]:
    from requal.cli.taskfile.errors import Unreadable
    from requal.cli.taskfile.read import read_tasks

    try:
        with click.open_file(file, "rb") as stream:
            return read_tasks(stream, PurePath(file).suffix, encoding)
    except Unreadable as error:
        raise Failure(error.in_file(file)) from None


def _show(out: Output, tasks: list[Task]) -> None:
    if out.as_json:
        out.json({"tasks": tasks})
        return
    _table(out, tasks)
    out.line(f"Created {counted(len(tasks), 'task')}.")
    out.next_steps([("See where a task stands:", ["status", tasks[0].id])])


def _table(out: Output, tasks: list[Task] | list[TaskSpec]) -> None:
    rows = [
        (
            task.id,
            task.queue,
            shortened(", ".join(edge.task for edge in task.prerequisites), 40) or None,
            task.title,
        )
        for task in tasks
    ]
    out.table(("Id", "Queue", "Waits for", "Title"), rows)


COMMANDS = [submit]
