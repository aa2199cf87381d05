"""`requal secrets`."""

from __future__ import annotations

from typing import TYPE_CHECKING, TextIO

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, connected
from requal.contract import limits

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output


@click.group(cls=Noun)
def secrets() -> None:
    """Keep the credentials that connected targets use as ${NAME}."""


@secrets.command("list")
@connected
@paged
def list_secrets(client: Client, out: Output, window: Window) -> None:
    """List their names. Nothing shows a value."""
    headers = ("Name", "Set by", "Set")
    show_list(out, client.secrets.list(), window, "secrets", headers, lambda s: (s.name, s.set_by, s.set_at))


# An extra argument is most likely the value, which click's own error would print.
@secrets.command("set", context_settings={"allow_extra_args": True})
@click.argument("name")
@click.option(
    "--file", type=click.File(encoding="utf-8-sig"), default="-", help="Holds the value (standard input)."
)
@connected
def set_secret(client: Client, out: Output, name: str, file: TextIO) -> None:
    """Set a secret from a prompt, a pipe or a file, without the white space around it."""
    if click.get_current_context().args or "=" in name:
        raise click.UsageError("Other users can read a command line. Pipe the value in, or use --file.")
    try:
        value = click.prompt(name, hide_input=True, err=True) if file.isatty() else file.read(limits.MIB)
    except UnicodeDecodeError:
        raise click.UsageError("The value must be UTF-8 text.") from None
    out.show(client.secrets.set(name, value.strip()), f"Set {name}. A target uses it as ${{{name}}}.")


@secrets.command("delete")
@click.argument("name")
@connected
def delete_secret(client: Client, out: Output, name: str) -> None:
    """Delete a secret. A target that names it sends nothing until it is set again."""
    out.show(client.secrets.delete(name), f"Deleted {name}.")


COMMANDS = [secrets]
