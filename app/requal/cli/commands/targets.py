"""`requal targets`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, connected, duration_option
from requal.cli.text import duration
from requal.contract import limits

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.targets import Target


@click.group(cls=Noun)
def targets() -> None:
    """Say what each target of operations can promise."""


@targets.command("list")
@connected
@paged
def list_targets(client: Client, out: Output, window: Window) -> None:
    """List the registered targets."""

    def row(target: Target) -> list[object]:
        replay = target.replay_window_seconds and duration(target.replay_window_seconds)
        return [target.name, target.lookup_origin, target.rejects_late_requests, replay, target.set_by]

    headers = ("Name", "Lookup", "Rejects late", "Replay window", "Set by")
    show_list(out, client.targets.list(), window, "targets", headers, row)


@targets.command("set")
@click.argument("target")
@click.option("--lookup-url", metavar="URL", help="Where Requal asks what became of a send.")
@click.option(
    "--lookup-token-file", metavar="FILE", help="Holds the lookup's bearer token. - is standard input."
)
@click.option(
    "--rejects-late-requests", is_flag=True, help="It refuses for ever a key that it called absent_final."
)
@duration_option("--replay-window", "replay_window_seconds", help="It applies each key once, for this long.")
@connected
def set_target(
    client: Client, out: Output, target: str, lookup_token_file: str | None, **settings: Any
) -> None:
    """Register a target, replacing all that was said of it."""
    if lookup_token_file is not None:
        with click.open_file(lookup_token_file, encoding="utf-8-sig", errors="replace") as file:
            settings["lookup_token"] = file.read(2 * limits.URL_CHARS).strip()
    out.show(client.targets.set(target, **settings), f"Registered {target}.")


@targets.command("delete")
@click.argument("target")
@connected
def delete_target(client: Client, out: Output, target: str) -> None:
    """Forget a target's promises. Its operations stay."""
    out.show(client.targets.delete(target), f"Deleted {target}.")


COMMANDS = [targets]
