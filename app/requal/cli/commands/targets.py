"""`requal targets`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import quote

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import F, Noun, connected, duration_option
from requal.cli.text import duration
from requal.contract import limits

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.connections import EvidenceRequest
    from requal.contract.targets import Target


@click.group(cls=Noun)
def targets() -> None:
    """Connect the targets of operations, and say what each can promise."""


@targets.command("list")
@connected
@paged
def list_targets(client: Client, out: Output, window: Window) -> None:
    """List the registered targets."""

    def row(target: Target) -> list[object]:
        replay = target.replay_window_seconds and duration(target.replay_window_seconds)
        connection = target.connection and f"{target.connection.kind} {target.connection.url or 'command'}"
        return [
            target.name,
            connection,
            target.lookup_origin,
            target.rejects_late_requests,
            replay,
            target.set_by,
        ]

    headers = ("Name", "Connection", "Lookup", "Rejects late", "Replay window", "Set by")
    show_list(out, client.targets.list(), window, "targets", headers, row)


def _promises(command: F) -> F:
    for option in (
        duration_option(
            "--replay-window", "replay_window_seconds", help="It applies each key once, for this long."
        ),
        click.option(
            "--rejects-late-requests",
            is_flag=True,
            help="It refuses for ever a key that it called absent_final.",
        ),
        click.option(
            "--lookup-token-file",
            "lookup_token",
            metavar="FILE",
            callback=_token_in,
            help="Holds the lookup's bearer token. - is standard input.",
        ),
        click.option("--lookup-url", metavar="URL", help="Where Requal asks what became of a send."),
    ):
        command = option(command)
    return command


def _token_in(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path is None:
        return None
    with click.open_file(path, encoding="utf-8-sig", errors="replace") as file:
        return str(file.read(2 * limits.URL_CHARS).strip())


def _pairs(separator: str) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], dict[str, str]]:
    def split(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
        if not all(separator in text for text in given):
            raise click.BadParameter(f"Write it as NAME{separator}VALUE.")
        return {
            name.strip(): value.strip() for name, _, value in (text.partition(separator) for text in given)
        }

    return split


def _evidence_in(file: BinaryIO | None) -> list[EvidenceRequest]:
    from requal.cli.configfile import read_list
    from requal.contract.connections import EvidenceRequest

    example = "{action: POST /refunds, read: GET /refunds, applied: CEL}"
    return read_list(file, list[EvidenceRequest], example) if file else []


@targets.command("set")
@click.argument("target")
@_promises
@connected
def set_target(client: Client, out: Output, target: str, **settings: Any) -> None:
    """Register a target, replacing all that was said of it."""
    if any(one.name == target and one.connection for one in client.targets.list()):
        raise click.UsageError(
            f"{target} is connected. Change it with `requal targets connect`, or delete it first."
        )
    out.show(client.targets.set(target, **settings), f"Registered {target}.")


@targets.command("connect")
@click.argument("target")
@click.argument("address", nargs=-1, required=True, metavar="URL | -- COMMAND...")
@click.option("--mcp", is_flag=True, help="The URL is an MCP server's. A command always is one.")
@click.option(
    "--header",
    "-H",
    "headers",
    metavar="'NAME: VALUE'",
    multiple=True,
    callback=_pairs(":"),
    help="Sent with each call. ${NAME} is a secret.",
)
@click.option("--env", metavar="NAME=VALUE", multiple=True, callback=_pairs("="), help="For a command.")
@duration_option("--timeout", "timeout_seconds", help="For one call (30s).")
@click.option("--pass-header", "pass_headers", metavar="NAME", multiple=True, help="Lets the agent set it.")
@click.option("--idempotency-header", metavar="NAME", help="Carries Requal's key (Idempotency-Key).")
@click.option(
    "--read", "reads", metavar="PATTERN", multiple=True, help="In place of GET *, HEAD * and read-only tools."
)
@click.option(
    "--repeatable", metavar="PATTERN", multiple=True, help="In place of PUT *, DELETE * and idempotent tools."
)
@click.option("--evidence", type=click.File("rb"), help="Lists reads that prove an effect, in YAML.")
@_promises
@connected
def connect_target(
    client: Client, out: Output, target: str, address: tuple[str, ...], mcp: bool, **settings: Any
) -> None:
    """Have Requal hold a target's credential and send its requests, replacing all that was said of it.

    \b
    requal targets connect payments https://api.stripe.com -H 'Authorization: Bearer ${STRIPE_KEY}'
    requal targets connect repo -- /opt/git/bin/mcp-server-git --repository /srv/repo
    """
    connection = {
        name: value
        for name in ("headers", "env", "timeout_seconds")
        if (value := settings.pop(name)) not in (None, {})
    }
    if "://" not in address[0]:
        connection |= {"kind": "mcp", "command": list(address)}
    elif len(address) == 1:
        connection |= {"kind": "mcp" if mcp else "http", "url": address[0]}
    else:
        raise click.UsageError("Give one URL. Put a header in single quotes.")
    settings |= {name: settings[name] or None for name in ("reads", "repeatable")}
    settings["evidence"] = _evidence_in(settings["evidence"])
    shown = client.targets.set(target, connection=connection, **settings)
    url = f"$REQUAL_URL/gateway/{quote(target, safe='')}"
    out.show(shown, f"Connected {target}. An agent calls {url}, with its attempt token as the API key.")


@targets.command("delete")
@click.argument("target")
@connected
def delete_target(client: Client, out: Output, target: str) -> None:
    """Forget a target's connection and promises. Its operations stay."""
    out.show(client.targets.delete(target), f"Deleted {target}.")


COMMANDS = [targets]
