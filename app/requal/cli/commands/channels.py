"""`requal channels` and `requal push-workers`: the URLs that admins register."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.errors import Exit, leave
from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, duration_option
from requal.cli.text import joined
from requal.contract import limits
from requal.contract.states import ChannelKind, ChannelTopic, Severity

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.channels import Channel, Endpoint
    from requal.contract.pushes import PushWorker

_name = click.argument("name")
# Not called `url`, which is the option that names the server.
_address = click.argument("address", metavar="URL")
_grace = duration_option("--grace", "grace_seconds", help="The old secret signs too, for this long (1d).")


@click.group(cls=Noun)
def channels() -> None:
    """Say where results, incidents and all that awaits a person are sent."""


@channels.command("list")
@connected
@paged
def list_channels(client: Client, out: Output, window: Window) -> None:
    """List the channels, and how each last answered."""

    def row(channel: Channel) -> list[object]:
        hears = joined(*channel.topics, channel.principal and f"{channel.principal}'s grants")
        return [channel.name, channel.origin, out.verdict(channel.status), hears or None, channel.error]

    headers = ("Name", "To", "Status", "Hears of", "Error")
    show_list(out, client.channels.list(), window, "channels, so incidents reach nobody", headers, row)


@channels.command("set")
@_name
@_address
@click.option("--kind", type=choice(ChannelKind), help="Say `apprise` for a chat service's own https URL.")
@click.option("--topic", "topics", type=choice(ChannelTopic), multiple=True, help="Repeatable. Default: all.")
@click.option("--no-topics", is_flag=True, help="Only the results that name it, and its principal's grants.")
@click.option("--principal", metavar="NAME", help="It hears of the grants made out to this principal.")
@click.option("--min-severity", type=choice(Severity), help="Of incidents (warning).")
@click.option("--min-count", type=int, metavar="N", help="Wait until an incident has occurred N times (1).")
@duration_option("--remind", "remind_seconds", help="Until an incident is acknowledged (1h). 0 is never.")
@click.option("--max-tries", type=int, metavar="N", help="Of each message (10).")
@connected
def set_channel(client: Client, out: Output, name: str, address: str, no_topics: bool, **given: Any) -> None:
    """Create a channel, or replace all its settings.

    URL is a webhook's, or an Apprise URL such as slack://... or mailtos://... Give - to read it from
    standard input, which keeps it out of your shell's history.
    """
    settings = {field: value for field, value in given.items() if value not in (None, ())}
    if no_topics and "topics" in settings:
        raise click.UsageError("Give --topic or --no-topics, not both.")
    if no_topics:
        settings["topics"] = []
    if settings.get("remind_seconds") == 0:
        settings["remind_seconds"] = None
    out.show(client.channels.set(name, _url(address), **settings), _render_set)
    if not out.as_json:
        out.next_steps([("Send a test message:", ["channels", "test", name])])


@channels.command("test")
@_name
@connected
def send_test(client: Client, out: Output, name: str) -> None:
    """Send a test message. Exit 1 unless it is delivered."""
    sent = client.deliveries.get(client.channels.test(name).id, wait_seconds=limits.WAIT_SECONDS)
    why = sent.error or "it has not been sent yet. Check `requal health`"
    out.show(sent, "Delivered." if sent.state == "delivered" else f"Not delivered: {why}.")
    if sent.state != "delivered":
        leave(Exit.NOT_GOOD)


@channels.command("rotate")
@_name
@_grace
@connected
def rotate_channel(client: Client, out: Output, name: str, grace_seconds: int | None) -> None:
    """Give a webhook a new signing secret."""
    out.show(client.channels.rotate(name, grace_seconds=grace_seconds), _render_set)


@channels.command("delete")
@_name
@connected
def delete_channel(client: Client, out: Output, name: str) -> None:
    """Delete a channel. What still waits to go through it fails."""
    out.show(client.channels.delete(name), f"Deleted {name}.")


@click.group("push-workers", cls=Noun)
def push_workers() -> None:
    """Have Requal post assignments to a worker's URL."""


@push_workers.command("list")
@connected
@paged
def list_workers(client: Client, out: Output, window: Window) -> None:
    """List the push workers, and how each last answered."""

    def row(worker: PushWorker) -> list[object]:
        status = out.verdict(worker.status)
        return [worker.name, worker.origin, status, worker.queues, worker.max_tasks, worker.error]

    headers = ("Name", "To", "Status", "Queues", "Max tasks", "Error")
    show_list(out, client.push_workers.list(), window, "push workers", headers, row)


@push_workers.command("set")
@_name
@_address
@click.option("--queue", "queues", metavar="NAME", multiple=True, default=["default"], help="Repeatable.")
@click.option("--max-tasks", type=int, default=1, metavar="N", help="How many it may hold at once (1).")
@connected
def set_worker(client: Client, out: Output, name: str, address: str, **settings: Any) -> None:
    """Register the principal NAME, which has the role worker. A URL of - is read from standard input."""
    out.show(client.push_workers.set(name, _url(address), **settings), _render_set)


@push_workers.command("rotate")
@_name
@_grace
@connected
def rotate_worker(client: Client, out: Output, name: str, grace_seconds: int | None) -> None:
    """Give a push worker a new signing secret."""
    out.show(client.push_workers.rotate(name, grace_seconds=grace_seconds), _render_set)


@push_workers.command("delete")
@_name
@connected
def delete_worker(client: Client, out: Output, name: str) -> None:
    """Push no more to a worker. The attempts that it was woken for go on."""
    out.show(client.push_workers.delete(name), f"Deleted {name}.")


def _url(address: str) -> str:
    if address != "-":
        return address
    with click.open_file("-", encoding="utf-8-sig", errors="replace") as file:
        return str(file.read(2 * limits.URL_CHARS)).strip()


def _render_set(out: Output, endpoint: Endpoint) -> None:
    out.line(f"{endpoint.name} goes to {endpoint.origin}")
    if endpoint.secret:
        out.line("Its receiver verifies messages with this secret, which is shown only now:")
        out.line(f"  {endpoint.secret}", "bold")
        out.fields({"The old one also signs until": endpoint.old_secret_until})


COMMANDS = [channels, push_workers]
