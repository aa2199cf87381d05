"""`requal workspace`, `queues`, `workers` and `restored`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from requal.cli import limits
from requal.cli.errors import Exit, Failure
from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, reason_option
from requal.cli.text import counted, duration, joined, relative, shortened
from requal.contract.states import WorkerState

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.workspaces import Pause, Queue, Restoration, Workspace


@click.group(cls=Noun)
def workspace() -> None:
    """Show the workspace, and set its capacity and budget."""


@workspace.command()
@connected
def show(client: Client, out: Output) -> None:
    """Show this workspace."""
    out.show(client.workspaces.current(), _render_workspace)


@workspace.command("list")
@connected
@paged
def list_workspaces(client: Client, out: Output, window: Window) -> None:
    """List every workspace."""
    headers = ("Name", "Occupied", "Capacity")
    show_list(
        out,
        client.workspaces.list(),
        window,
        "workspaces",
        headers,
        lambda w: (w.name, w.occupied, w.capacity),
    )


@workspace.command("set")
@click.option("--capacity", type=limits.count, metavar="N|unlimited", help="How many tasks may run at once.")
@limits.budget_options
@connected
def set_(client: Client, out: Output, capacity: Any, **budget: Any) -> None:
    """Change this workspace's capacity, or its budget for each day."""
    limits.require_one(capacity, *budget.values())
    changes: dict[str, Any] = {}
    if capacity is not None:
        changes["capacity"] = None if capacity == limits.UNLIMITED else capacity
    if any(figure is not None for figure in budget.values()):
        changes["budget"] = limits.budget(client.workspaces.current().budget, **budget) or None
    out.show(client.workspaces.configure(**changes), _render_workspace)


def _render_workspace(out: Output, found: Workspace) -> None:
    from requal.contract._usage import budget_text, usage_text

    out.fields(
        {
            "Workspace": found.name,
            "Capacity": "unlimited" if found.capacity is None else found.capacity,
            "Running or stopping": found.occupied,
            "Budget for a day": budget_text(found.budget),
            "Used today": usage_text(found.usage_today),
        }
    )


@click.group(cls=Noun)
def queues() -> None:
    """List, limit, pause and resume queues."""


@queues.command("list")
@connected
@paged
def list_queues(client: Client, out: Output, window: Window) -> None:
    """List the queues."""
    from requal.contract._usage import usage_text

    def row(queue: Queue) -> list[object]:
        paused = queue.paused and _pause(queue.paused)
        return [
            queue.name,
            queue.waiting,
            queue.running,
            paused,
            _limits(queue),
            usage_text(queue.usage_today),
        ]

    headers = ("Name", "Waiting", "Running", "Paused", "Limits", "Used today")
    show_list(out, client.queues.list(), window, "queues", headers, row)


@queues.command("set")
@click.argument("queue")
@click.option("--capacity", type=limits.count, metavar="N|unlimited", help="How many tasks may run at once.")
@click.option("--rate", type=limits.rate, metavar="N/DURATION|unlimited", help="Dispatches, such as 60/m.")
@limits.budget_options
@connected
def set_queue(client: Client, out: Output, queue: str, capacity: Any, rate: Any, **budget: Any) -> None:
    """Change a queue's capacity, its rate, or its budget for each day."""
    limits.require_one(capacity, rate, *budget.values())
    current = client.queues.get(queue)
    changed = client.queues.configure(
        queue,
        **limits.changed(current.model_dump(), capacity=capacity, rate=rate),
        budget=limits.budget(current.budget, **budget) or None,
    )
    out.show(changed, f"Queue {queue}: {_limits(changed) or 'no limits'}.")


def _limits(queue: Queue) -> str | None:
    from requal.contract._usage import budget_text

    budget = budget_text(queue.budget)
    rate = queue.rate and f"{queue.rate.max} in {duration(queue.rate.per_seconds)}"
    return (
        joined(queue.capacity is not None and f"{queue.capacity} at once", rate, budget and f"{budget} a day")
        or None
    )


@queues.command()
@click.argument("queue")
@reason_option()
@connected
def pause(client: Client, out: Output, queue: str, reason: str | None) -> None:
    """Dispatch nothing more from a queue. What is running goes on."""
    found = client.queues.pause(queue, reason=reason)
    out.show(found, f"Paused {queue}: {found.paused and _pause(found.paused)}")


@queues.command()
@click.argument("queue")
@reason_option()
@connected
def resume(client: Client, out: Output, queue: str, reason: str | None) -> None:
    """Dispatch from a queue again."""
    out.show(client.queues.resume(queue, reason=reason), f"Resumed {queue}.")


def _pause(paused: Pause) -> str:
    return joined(
        f"by {paused.by}, {relative(paused.at)}", paused.reason and shortened(paused.reason), by=": "
    )


@click.command()
@click.option(
    "--state",
    type=choice(WorkerState),
    multiple=True,
    help="Repeatable. Busy takes in stalled, and gone takes in left.",
)
@connected
@paged
def workers(client: Client, out: Output, window: Window, **wanted: Any) -> None:
    """List who is busy, stalled or idle, and who has left or is gone."""
    show_list(
        out,
        client.workers.list(**wanted),
        window,
        "workers",
        ("Name", "Node", "State", "Last seen", "Queues", "Tasks"),
        lambda w: (
            w.name,
            w.node,
            out.verdict(w.verdict or w.state),
            relative(w.last_seen_at),
            w.queues,
            w.tasks,
        ),
    )


@click.command()
@click.option("--resume", "resuming", is_flag=True, help="End the pause.")
@click.option("--status", "asking", is_flag=True, help="Only say whether Requal is paused.")
@reason_option()
@connected
def restored(client: Client, out: Output, resuming: bool, asking: bool, reason: str | None) -> None:
    """Make Requal safe after a restore that may have lost commits.

    In every workspace it ends all attempts, marks each operation that could have been sent as unknown, and
    pauses dispatch and sending until --resume. On a terminal it asks first.
    """
    if asking and resuming:
        raise click.UsageError("Give --status or --resume, not both.")
    if asking:
        answer = client.restoration.get()
    elif resuming:
        answer = client.restoration.resume(reason=reason)
    else:
        if sys.stdin.isatty() and not click.confirm("End all attempts, and pause dispatch?", err=True):
            raise Failure("Nothing was changed.", Exit.NOT_GOOD)
        answer = client.restoration.declare(reason=reason)
    if not (asking or resuming or out.as_json):
        ended, marked = (
            counted(answer.attempts_ended, "attempt"),
            counted(answer.operations_marked_unknown, "operation"),
        )
        out.line(f"Ended {ended}, and marked {marked} as unknown.")
    out.show(answer, _render_restoration)


def _render_restoration(out: Output, restoration: Restoration) -> None:
    if restoration.paused is None:
        out.line("Requal is not paused.")
        return
    out.line(f"Dispatch and sending were paused {_pause(restoration.paused)}")
    out.next_steps(
        [
            (
                "In each workspace, settle what may have been sent:",
                ["operations", "list", "--state", "unknown"],
            ),
            ("See what needs recovering:", ["tasks", "list", "--attention"]),
            ("Then resume:", ["restored", "--resume"]),
        ]
    )


COMMANDS = [workspace, queues, workers, restored]
