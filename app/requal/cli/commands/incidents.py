"""`requal incidents`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, reason_option
from requal.cli.text import relative, shortened
from requal.contract.states import IncidentKind, IncidentState

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.incidents import Incident

_RECOVERABLE = ("lost", "stalled", "deadline", "failure", "stale_result")
_incident = click.argument("incident")
_count = click.option(
    "--count", type=int, metavar="N", help="Its occurrences when you read it. After more, this is refused."
)


@click.group(cls=Noun)
def incidents() -> None:
    """See what went wrong, grouped by cause."""


@incidents.command("list")
@click.option("--state", type=choice(IncidentState), multiple=True, help="Repeatable.")
@click.option("--mended", is_flag=True, default=None, help="Those whose cause has passed.")
@click.option("--kind", type=choice(IncidentKind))
@click.option("--task", "task_id", metavar="TASK")
@connected
@paged
def list_(client: Client, out: Output, window: Window, **wanted: Any) -> None:
    """List incidents: by default, those that are neither mended nor closed."""
    if not (wanted["state"] or wanted["mended"]):
        wanted |= {"state": ["detected", "acknowledged"], "mended": False}

    def row(incident: Incident) -> list[object]:
        words = map(out.verdict, (incident.severity, "mended" if incident.mended_at else incident.state))
        seen = relative(incident.last_seen_at)
        return [incident.id, incident.kind, *words, incident.count, seen, shortened(incident.title)]

    headers = ("Id", "Kind", "Severity", "State", "Count", "Last seen", "Title")
    show_list(out, client.incidents.list(**wanted), window, "incidents", headers, row)


@incidents.command()
@_incident
@connected
def show(client: Client, out: Output, incident: str) -> None:
    """Show an incident, and what to do next."""
    out.show(client.incidents.get(incident), _render)


@incidents.command()
@_incident
@connected
@paged
def occurrences(client: Client, out: Output, window: Window, incident: str) -> None:
    """List every task, attempt and operation in an incident."""
    show_list(
        out,
        client.incidents.occurrences(incident),
        window,
        "occurrences",
        ("#", "At", "Task", "Attempt", "Operation"),
        lambda one: (one.number, one.at, one.task_id, one.attempt_id, one.operation_id),
    )


@incidents.command()
@_incident
@reason_option()
@_count
@connected
def acknowledge(client: Client, out: Output, incident: str, reason: str | None, count: int | None) -> None:
    """Say that somebody is on it."""
    found = client.incidents.acknowledge(
        incident, reason=reason, count=count or client.incidents.get(incident).count
    )
    out.show(found, f"Acknowledged {incident}, by {found.acknowledged_by} {relative(found.acknowledged_at)}.")


@incidents.command()
@_incident
@reason_option()
@_count
@connected
def close(client: Client, out: Output, incident: str, reason: str | None, count: int | None) -> None:
    """Close an incident. This changes no task."""
    found = client.incidents.close(
        incident, reason=reason, count=count or client.incidents.get(incident).count
    )
    out.show(found, f"Closed {incident}, by {found.closed_by} {relative(found.closed_at)}.")


def _render(out: Output, incident: Incident) -> None:
    out.line(f"{incident.id}: {incident.title}", "bold")
    out.fields(
        {
            "State": out.verdict(incident.state),
            "Kind": incident.kind,
            "Severity": out.verdict(incident.severity),
            "Occurrences": incident.count,
            "Tasks": incident.tasks,
            "First seen": incident.first_seen_at,
            "Last seen": incident.last_seen_at,
            "Mended": incident.mended_at,
            "Acknowledged by": incident.acknowledged_by,
            "Closed by": incident.closed_by,
            "Note": incident.note,
        }
    )
    if incident.state == "closed" or incident.mended_at:
        return
    steps = [("See where a task stands:", ["status", task]) for task in incident.tasks[:1]]
    if incident.kind in _RECOVERABLE:
        steps.append(("See what a recovery would do:", ["recover", "--incident", incident.id, "--dry-run"]))
    out.next_steps(
        [
            *steps,
            ("Once it is dealt with:", ["incidents", "close", incident.id, "--count", str(incident.count)]),
        ]
    )


COMMANDS = [incidents]
