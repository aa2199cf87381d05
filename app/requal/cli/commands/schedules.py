"""`requal schedules`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, duration_option, json_value, reason_option
from requal.cli.text import duration, joined, moment, relative
from requal.contract.states import Overlap, Permission, ReviewMode, SlotState

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.schedules import Schedule

_name = click.argument("name")


@click.group(cls=Noun)
def schedules() -> None:
    """Create tasks on a schedule, or expect runs from an outside cron."""


@schedules.command("list")
@connected
@paged
def list_(client: Client, out: Output, window: Window) -> None:
    """List the schedules."""

    def row(found: Schedule) -> list[object]:
        last = found.last_slot_state and out.verdict(found.last_slot_state)
        following = "paused" if found.paused else relative(found.next_slot_at)
        return [found.name, found.kind, _when(found), last, following, _delivery(found)]

    headers = ("Name", "Kind", "When", "Last slot", "Next slot", "Delivery")
    show_list(out, client.schedules.list(), window, "schedules", headers, row)


@schedules.command()
@_name
@connected
def show(client: Client, out: Output, name: str) -> None:
    """Show a schedule's terms."""
    out.show(client.schedules.get(name), _render)


@schedules.command("set")
@_name
@click.option("--cron", metavar="EXPR", help="Five fields, as in a crontab, or a word such as @daily.")
@duration_option("--every", "every_seconds", help="An interval, instead of --cron.")
@click.option("--timezone", metavar="ZONE", help="In which --cron is read, such as Europe/Berlin (UTC).")
@click.option("--expect", is_flag=True, help="Create no tasks: expect runs from an outside cron.")
@click.option("--deliver", metavar="CHANNEL", help="Send each run's result here.")
@click.option("--worker-delivers", is_flag=True, help="The worker sends the result, and posts a receipt.")
@click.option("--suppress", metavar="REASON", help="Why results are to reach nobody.")
@click.option("--no-delivery", is_flag=True, help="Results need not reach anyone. Failures still alert.")
@duration_option("--grace", "grace_seconds", help="How late a run may start before it is missed (5m).")
@click.option("--overlap", type=choice(Overlap), help="While an earlier run is still going (skip).")
@click.option("--title", metavar="TEXT", help="Of each run (the schedule's name).")
@click.option("--queue", metavar="NAME")
@click.option("--assignee", metavar="NAME", help="The only principal that may run it.")
@click.option("--priority", type=int, metavar="N")
@click.option("--input", type=json_value, metavar="JSON")
@click.option("--permission", type=choice(Permission))
@click.option("--review", type=choice(ReviewMode), help="(waived)")
@duration_option("--lease", "lease_seconds", help="(60s)")
@duration_option("--stall", "stall_seconds", help="(no stall clock)")
@duration_option("--deadline", "deadline_seconds", help="(30m)")
@click.option("--max-attempts", type=int, metavar="N", help="(1)")
@connected
def set_(client: Client, out: Output, name: str, expect: bool, **options: Any) -> None:
    """Create a schedule, or replace all its terms. It must choose its delivery."""
    from requal.contract.schedules import RunSpec

    delivery = _chosen_delivery(options)
    settings = {field: value for field, value in options.items() if value is not None}
    task = {field: settings.pop(field) for field in RunSpec.model_fields if field in settings}
    settings |= {"kind": "expect" if expect else "create", "task": task}
    out.show(client.schedules.set(name, delivery=delivery, **settings), _render)


@schedules.command()
@_name
@click.option("--state", type=choice(SlotState), multiple=True, help="Repeatable.")
@connected
@paged
def slots(client: Client, out: Output, window: Window, name: str, state: tuple[SlotState, ...]) -> None:
    """List the slots that have fallen due, newest first."""
    show_list(
        out,
        client.schedules.slots(name, state=state),
        window,
        "slots",
        ("Due", "State", "Task", "Detail"),
        lambda slot: (slot.due_at, out.verdict(slot.state), slot.task_id, slot.detail),
    )


@schedules.command()
@_name
@reason_option()
@connected
def pause(client: Client, out: Output, name: str, reason: str | None) -> None:
    """Let no slot fall due until it is resumed."""
    found = client.schedules.pause(name, reason=reason)
    out.show(found, f"Paused {name}: by {found.paused and found.paused.by}.")


@schedules.command()
@_name
@reason_option()
@connected
def resume(client: Client, out: Output, name: str, reason: str | None) -> None:
    """Go on from the next slot."""
    out.show(client.schedules.resume(name, reason=reason), f"Resumed {name}.")


@schedules.command()
@_name
@connected
def delete(client: Client, out: Output, name: str) -> None:
    """Delete a schedule. Its runs stay."""
    out.show(client.schedules.delete(name), f"Deleted {name}.")


@schedules.command("rotate-ping-url")
@_name
@connected
def rotate_ping_url(client: Client, out: Output, name: str) -> None:
    """Replace the ping URL. The old one stops working at once."""
    found = client.schedules.rotate_ping_url(name)
    out.show(found, f"The ping URL of {name} is now {found.ping_url}")


def _chosen_delivery(options: dict[str, Any]) -> dict[str, str]:
    """Takes the four options that choose it out of `options`."""
    ways = {
        "deliver": {"channel": options["deliver"]},
        "worker_delivers": {"mode": "worker"},
        "suppress": {"mode": "suppressed", "reason": options["suppress"]},
        "no_delivery": {"mode": "not_required"},
    }
    chosen = [delivery for option, delivery in ways.items() if options.pop(option)]
    if len(chosen) != 1:
        raise click.UsageError("Give one of --deliver, --worker-delivers, --suppress and --no-delivery.")
    return chosen[0]


def _when(found: Schedule) -> str:
    return (
        f"every {duration(found.every_seconds)}"
        if found.every_seconds
        else f"{found.cron} ({found.timezone})"
    )


def _delivery(found: Schedule) -> str:
    return joined(found.delivery.mode, found.delivery.channel or found.delivery.reason, by=": ")


def _render(out: Output, found: Schedule) -> None:
    out.line(f"{found.name}: {'expects a run' if found.kind == 'expect' else 'creates a task'}", "bold")
    out.fields(
        {
            "When": _when(found),
            "Ping URL": found.ping_url,
            "Next slot": found.next_slot_at,
            "Last slot": found.last_slot_at and f"{moment(found.last_slot_at)}, {found.last_slot_state}",
            "Paused": found.paused and joined(f"by {found.paused.by}", found.paused.reason, by=": "),
            "Grace": duration(found.grace_seconds),
            "Overlap": found.overlap,
            "Delivery": _delivery(found),
            "Queue": found.task.queue,
            "Assignee": found.task.assignee,
            "Deadline": duration(found.task.deadline_seconds),
            "Review": found.task.review,
            "Declared by" if found.declared else "Set by": found.set_by,
        }
    )


COMMANDS = [schedules]
