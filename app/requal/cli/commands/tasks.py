"""`requal tasks`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from requal.cli import limits
from requal.cli.commands.events import EVENT_HEADERS, event_row
from requal.cli.commands.status import show_stop
from requal.cli.errors import Failure
from requal.cli.lists import Window, paged, show_list
from requal.cli.options import (
    Noun,
    choice,
    connected,
    duration_option,
    json_value,
    own_attempt,
    prerequisite,
    reason_option,
)
from requal.cli.text import duration, joined, moment, relative, shortened
from requal.contract._states import state_text
from requal.contract.states import OnStale, OnStall, Permission, ReviewMode, TaskState

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.attempts import AttemptRecord
    from requal.contract.tasks import Task, TaskSummary

_CLEARED: dict[str, dict[str, Any]] = {
    "assignee": {"assignee": None},
    "delegation": {"delegation": None},
    "input": {"input": None},
    "prerequisites": {"prerequisites": []},
    "concurrency": {"concurrency": None},
    "not-before": {"not_before": None},
    "stall": {"stall_seconds": None},
}


@click.group(cls=Noun)
def tasks() -> None:
    """List, create, read and edit tasks."""


@tasks.command("list")
@click.option("--state", type=choice(TaskState), multiple=True, help="Repeatable.")
@click.option("--queue", metavar="NAME")
@click.option("--assignee", metavar="NAME")
@click.option("--schedule", metavar="NAME")
@click.option("--parent", metavar="TASK", help="Only its children.")
@click.option(
    "--attention/--no-attention", default=None, help="Only those that need a person, or that do not."
)
@click.option("--search", metavar="TEXT", help="Part of the id or the title.")
@click.option("--order", type=click.Choice(["newest", "oldest"]), default="newest", show_default=True)
@connected
@paged
def list_(client: Client, out: Output, window: Window, **wanted: Any) -> None:
    """List tasks. A ! marks those that need attention."""

    def row(task: TaskSummary) -> list[object]:
        facts = task.verdicts
        words = (state_text(task), facts.liveness, facts.dependencies, facts.delivery, facts.acceptance)
        title = shortened(task.title)
        return ["!" if task.attention else "", task.id, *map(out.verdict, words), task.queue, title]

    headers = ("", "Id", "State", "Liveness", "Dependencies", "Delivery", "Acceptance", "Queue", "Title")
    show_list(out, client.tasks.list(**wanted), window, "tasks", headers, row)


@tasks.command()
@click.argument("task")
@connected
def show(client: Client, out: Output, task: str) -> None:
    """Show a task's settings and input."""
    out.show(client.tasks.get(task), _render)


def _settings(command: Callable[..., None]) -> Callable[..., None]:
    """The options that both `create` and `edit` take."""
    options: list[Callable[[Any], Any]] = [
        click.option("--queue", metavar="NAME"),
        click.option("--assignee", metavar="NAME", help="The only principal that may claim it."),
        click.option("--priority", type=int, help="Higher goes first."),
        click.option("--input", type=json_value, metavar="JSON"),
        click.option(
            "--after",
            "prerequisites",
            type=prerequisite,
            multiple=True,
            metavar="TASK[=CONDITION]",
            help="A prerequisite: reported, succeeded (the default) or accepted. Repeatable.",
        ),
        duration_option("--lease", "lease_seconds", help="How long it may go without a heartbeat."),
        duration_option("--stall", "stall_seconds", help="How long it may go without progress."),
        duration_option("--deadline", "deadline_seconds", help="How long an attempt may take."),
        click.option("--on-stall", type=choice(OnStall)),
        click.option("--max-attempts", type=int),
        duration_option("--backoff", "backoff_seconds", help="The wait before the first retry."),
        click.option(
            "--concurrency",
            type=limits.concurrency,
            metavar="KEY[=LIMIT]",
            help="Only so many tasks with this key run at once (1).",
        ),
        click.option(
            "--not-before", type=limits.start, metavar="TIME|DURATION", help="Dispatch it no sooner."
        ),
        click.option("--max-rework", type=int, help="How many rejections send it back."),
        click.option(
            "--on-stale", type=choice(OnStale), help="When a report that it rests on no longer holds."
        ),
        click.option("--max-reruns", type=int),
        click.option(
            "--delegation",
            type=json_value,
            metavar="JSON",
            help='Let it create children: {"max_tasks": 20, "max_depth": 1, "queues": ["dev"]}.',
        ),
    ]
    for option in reversed(options):
        option(command)
    return command


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != ()}


@tasks.command()
@click.argument("title")
@click.option("--id", metavar="ID", help="Made up if you give none.")
@_settings
@click.option("--review", type=choice(ReviewMode))
@click.option("--permission", type=choice(Permission))
@click.option("--continuity-key", metavar="KEY", help="Held by one task at a time.")
@click.option("--judges", metavar="TASK", help="Let it accept or reject the report of this prerequisite.")
@click.option("--deliver", metavar="CHANNEL", help="Send its result here.")
@limits.budget_options
@connected
def create(client: Client, out: Output, title: str, deliver: str | None, **options: Any) -> None:
    """Create one task. `requal submit` creates many. Under an attempt's token, it is a child of that task."""
    options["delivery"] = None if deliver is None else {"channel": deliver}
    options["budget"] = limits.budget(None, options.pop("budget_usd"), options.pop("budget_tokens")) or None
    attempt = own_attempt(client)
    task = (attempt.create_child if attempt else client.tasks.create)(title, **_given(options))
    out.show(task, f"Created {task.id}.")


@tasks.command()
@click.argument("task")
@click.option("--title", metavar="TEXT")
@_settings
@click.option("--clear", type=click.Choice(list(_CLEARED)), multiple=True, help="Remove it. Repeatable.")
@click.option("--revision", type=click.IntRange(min=0), metavar="N", help="Refuse if it has moved on from N.")
@connected
def edit(
    client: Client, out: Output, task: str, clear: tuple[str, ...], revision: int | None, **options: Any
) -> None:
    """Change a task that is in the inbox. --after replaces all its prerequisites."""
    changes = _given(options)
    for name in set(clear):
        if changes.keys() & _CLEARED[name]:
            raise Failure(f"Either set {name} or clear it, not both.")
        changes |= _CLEARED[name]
    if not changes:
        raise click.UsageError("Give at least one option to change.")
    revision = client.tasks.get(task).revision if revision is None else revision
    edited = client.tasks.edit(task, revision=revision, **changes)
    out.show(edited, f"{edited.id} is now at revision {edited.revision}.")


@tasks.command("raise")
@click.argument("task")
@click.option("--max-rework", type=int, metavar="N", help="Its judges get as many more reruns.")
@click.option("--max-reruns", type=int, metavar="N")
@click.option("--max-tasks", type=int, metavar="N", help="Of its delegation.")
@click.option("--max-depth", type=int, metavar="N", help="Of its delegation.")
@reason_option()
@connected
def raise_(client: Client, out: Output, task: str, **limits: Any) -> None:
    """For an approver: allow a task more rework, reruns or children."""
    raised = client.tasks.raise_limits(task, **limits)
    out.show(raised, f"Raised the limits of {raised.id}, which is {raised.state}.")


@tasks.command()
@click.argument("task")
@limits.budget_options
@connected
def budget(client: Client, out: Output, task: str, **figures: Any) -> None:
    """Change a task's budget, in any state. Work that waited for more goes on."""
    from requal.contract._usage import budget_text, usage_text

    limits.require_one(*figures.values())
    before = client.tasks.status(task)
    changed = client.tasks.set_budget(task, **limits.budget(before.budget, **figures))
    used = usage_text(before.tree_usage) or "nothing"
    out.show(
        changed,
        f"The budget of {task} is now {budget_text(changed.budget) or 'unlimited'}. It has used {used}.",
    )


@tasks.command()
@click.argument("task")
@connected
@paged
def events(client: Client, out: Output, window: Window, task: str) -> None:
    """List a task's ledger events."""
    show_list(out, client.tasks.events(task), window, "events", EVENT_HEADERS, event_row)


@tasks.command()
@click.argument("task")
@connected
@paged
def attempts(client: Client, out: Output, window: Window, task: str) -> None:
    """List a task's attempts, with what allowed each and what came of it."""
    from requal.contract._usage import usage_text

    def row(attempt: AttemptRecord) -> list[object]:
        ending = joined(attempt.ending, not attempt.confirmed and "(unconfirmed)", by=" ")
        return [
            attempt.number,
            attempt.id,
            joined(attempt.claimant, attempt.node, by=" on "),
            attempt.release.authority.kind,
            relative(attempt.started_at),
            ending if attempt.ending else None,
            attempt.outcome and out.verdict(attempt.outcome),
            attempt.review and f"{attempt.review.decision}ed by {attempt.review.reviewer}",
            usage_text(attempt.usage),
        ]

    headers = ("#", "Id", "Claimant", "Authority", "Started", "Ending", "Outcome", "Review", "Usage")
    show_list(out, client.tasks.attempts(task), window, "attempts", headers, row)


def _render(out: Output, task: Task) -> None:
    from requal.contract._usage import budget_text

    out.line(f"{task.id}: {task.title}", "bold")
    stall = (
        f"stall {duration(task.stall_seconds)} ({task.on_stall})" if task.stall_seconds else "no stall clock"
    )
    out.fields(
        {
            "State": out.verdict(state_text(task)),
            "Stale": task.stale or None,
            "Revision": task.revision,
            "Attempt": task.attempt,
            "Outcome": task.outcome and out.verdict(task.outcome),
            "Error": task.error and shortened(f"{task.error.kind}: {task.error.message}", 500),
            "Report": task.report_id,
            "Queue": task.queue,
            "Assignee": task.assignee,
            "Priority": task.priority,
            "Permission": task.permission,
            "Review": task.review,
            "Delivery": task.delivery and joined(task.delivery.mode, task.delivery.channel, by=" "),
            "Schedule": task.schedule,
            "Parent": task.parent,
            "Children": f"{task.children}, of which {task.open_children} open" if task.children else None,
            "Delegation": task.delegation
            and [
                f"{task.descendants} of {task.delegation.max_tasks} tasks",
                f"depth {task.delegation.max_depth}",
                f"to {joined(*task.delegation.queues or [task.queue])}",
            ],
            "Judges": task.judges,
            "Reruns": f"{task.reruns} of {task.max_reruns}" if task.on_stale == "rerun" else None,
            "Continuity key": task.continuity_key,
            "Concurrency": task.concurrency and f"{task.concurrency.limit} at once of {task.concurrency.key}",
            "Not before": task.not_before and moment(task.not_before),
            "Budget": budget_text(task.budget),
            "Waits for": [
                joined(f"{edge.task}={edge.condition}", edge.grant_id, by=" under ")
                for edge in task.prerequisites
            ],
            "Clocks": [
                f"lease {duration(task.lease_seconds)}",
                stall,
                f"deadline {duration(task.deadline_seconds)}",
            ],
            "Attempts allowed": f"{task.max_attempts}, with a backoff from {duration(task.backoff_seconds)}",
            "Created": f"by {task.created_by}, {relative(task.created_at)}",
        }
    )
    if task.stop:
        out.heading("Stop")
        show_stop(out, task.stop)
    if task.input is not None:
        out.heading("Input")
        out.document(task.input)


COMMANDS = [tasks]
