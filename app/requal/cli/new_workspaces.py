"""An admin's first write in a workspace creates it, so a mistyped name must not pass unnoticed."""

from __future__ import annotations

import difflib
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from requal.cli.errors import Exit, Failure

if TYPE_CHECKING:
    import httpx

    from requal import Client

_CHECK_SECONDS = 3


class Declined(Failure):
    """The person said no."""


def confirm_before_writing(client: Client) -> None:
    """By the request's method, so that no command has to say whether it writes."""
    checked = False

    def before(request: httpx.Request) -> None:
        nonlocal checked
        if request.method != "GET" and not checked:
            checked = confirm(client)

    client._http.event_hooks["request"].append(before)


def confirm(client: Client) -> bool:
    """If the workspace is new, ask a person or tell a script. False if the server could not say."""
    from requal import Forbidden, RequalError
    from requal.contract.base import DEFAULT

    if (name := client.workspace) == DEFAULT:
        return True
    others = []
    try:
        for workspace in client.with_options(timeout=_CHECK_SECONDS, retry_seconds=0).workspaces.list():
            if workspace.name == name:
                return True
            others.append(workspace.name)
    except RequalError as error:  # the command's own request will meet it too
        return isinstance(error, Forbidden)  # only an admin can list workspaces, or create one
    hint = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, others, n=1))
    if not _at_a_terminal():
        with suppress(OSError):  # a full log must not stop a job
            click.echo(f"requal: There is no workspace {name!r} yet.{hint}", err=True)
    elif not click.confirm(f"There is no workspace {name!r}.{hint}\nA change will make it. Go on?", err=True):
        raise Declined("Nothing was changed.", Exit.NOT_GOOD)
    return True


def _at_a_terminal() -> bool:
    """With standard error sent elsewhere, nobody would see the question."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
