"""`requal deliveries`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, reason_option
from requal.cli.text import relative, shortened
from requal.contract.states import DeliveryKind, DeliveryState

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.deliveries import DeliveryRecord

_delivery = click.argument("delivery")
_state = click.option(
    "--state", type=choice(DeliveryState), help="As you read it. In any other, this is refused."
)


@click.group(cls=Noun)
def deliveries() -> None:
    """See whether results, alerts and wakes arrived, and send them again."""


@deliveries.command("list")
@click.option("--state", type=choice(DeliveryState), multiple=True, help="Repeatable.")
@click.option("--kind", type=choice(DeliveryKind))
@click.option("--channel", metavar="NAME")
@click.option("--task", "task_id", metavar="TASK")
@click.option("--incident", "incident_id", metavar="INCIDENT")
@connected
@paged
def list_(client: Client, out: Output, window: Window, **wanted: Any) -> None:
    """List deliveries, newest first."""

    def row(found: DeliveryRecord) -> list[object]:
        through, created = found.channel or found.worker, relative(found.created_at)
        return [
            found.id,
            found.kind,
            out.verdict(found.state),
            through,
            found.tries,
            created,
            shortened(found.title),
        ]

    headers = ("Id", "Kind", "State", "Through", "Tries", "Created", "Title")
    show_list(out, client.deliveries.list(**wanted), window, "deliveries", headers, row)


@deliveries.command()
@_delivery
@connected
def show(client: Client, out: Output, delivery: str) -> None:
    """Show a delivery, and what to do next."""
    out.show(client.deliveries.get(delivery), _render)


@deliveries.command()
@_delivery
@click.option("--channel", metavar="NAME", help="Send it through this channel instead.")
@_state
@connected
def redeliver(client: Client, out: Output, delivery: str, **how: Any) -> None:
    """Send the same message again. The task does not run again."""
    found = client.deliveries.redeliver(delivery, **how)
    out.show(found, f"Sending {found.id} again, through {found.channel}.")


@deliveries.command()
@_delivery
@reason_option("Why nobody need be told.", required=True)
@_state
@connected
def suppress(client: Client, out: Output, delivery: str, **how: Any) -> None:
    """Give up on a message that has not arrived."""
    found = client.deliveries.suppress(delivery, **how)
    out.show(found, f"Suppressed {delivery}: {found.reason}")


def _render(out: Output, found: DeliveryRecord) -> None:
    from requal.cli.advice import for_delivery

    out.line(f"{found.id}: {found.title}", "bold")
    out.fields(
        {
            "State": out.verdict(found.state),
            "Type": found.type,
            "Channel": found.channel,
            "Worker": found.worker,
            "Task": found.task_id,
            "Incident": found.incident_id,
            "Tries": found.tries,
            "Next try": relative(found.next_try_at),
            "Receipt due": relative(found.receipt_due_at),
            "Error": found.error,
            "Reason": found.reason,
            "Reference": found.reference,
            "Created": found.created_at,
            "Settled": found.settled_at,
        }
    )
    out.next_steps(for_delivery(found))


COMMANDS = [deliveries]
