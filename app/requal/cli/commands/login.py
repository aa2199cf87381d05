"""`requal login` and `logout`."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import click

from requal.cli import logins
from requal.cli.errors import Exit, Failure, file_errors, refusals_as_failures
from requal.cli.options import connection, connection_options, duration_option
from requal.cli.text import printable

if TYPE_CHECKING:
    from requal import Client

_POLL_SECONDS = 1
_WAIT_SECONDS = 600


@click.command()
@click.option("--no-browser", is_flag=True, help="Only print the link, to open on any machine.")
@duration_option("--timeout", help="How long to wait for you.  [default: 10m]")
@connection_options
def login(no_browser: bool, timeout: int | None) -> None:
    """Sign in through the browser. Later commands then need no token."""
    import webbrowser

    from requal import Client
    from requal.client.endpoints import setting
    from requal.contract import tokens
    from requal.contract.base import DEFAULT

    given, earlier, token = connection(), logins.saved(), tokens.new_token()
    url = setting(given.get("url"), "REQUAL_URL") or (earlier.url if earlier else None)
    with (
        refusals_as_failures(),
        file_errors(),
        Client(url, token, given.get("workspace"), retry_seconds=2) as client,
    ):
        client.live()
        query = {"key": tokens.hash_token(token)}
        if client.workspace != DEFAULT:
            query["workspace"] = client.workspace
        # By way of the sign-in page, so that the session is a new one, with all its time ahead.
        link = f"{client.url}/console/sign-in?{urlencode({'next': f'/console/login?{urlencode(query)}'})}"
        click.echo(f"Sign in at {link}\nand enter the code {tokens.login_code(query['key'])}", err=True)
        if not no_browser:
            webbrowser.open(link)
        outcome = _wait(client.with_options(retry_seconds=15), timeout or _WAIT_SECONDS)
        logins.save(logins.Login(client.url, token))
    click.echo(printable(outcome))
    if not logins.in_use(None):
        click.echo("Commands will not use this session until you unset REQUAL_TOKEN or REQUAL_URL.", err=True)


def _wait(client: Client, seconds: int) -> str:
    from requal import Forbidden, Unauthenticated

    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            return f"Signed in to {client.url} as {client.me().name}."
        except Forbidden:
            return f"Signed in to {client.url}, with no access to {client.workspace}: set REQUAL_WORKSPACE."
        except Unauthenticated:
            time.sleep(_POLL_SECONDS)
    raise Failure("Nobody confirmed the sign-in in time. Run `requal login` again.", Exit.NOT_GOOD)


@click.command()
@connection_options
def logout() -> None:
    """End the session of `requal login`, on the server too."""
    from requal import Client, Unauthenticated

    if (session := logins.saved()) is None:
        return click.echo("You are not signed in.")
    # It is kept if the server cannot be told, so that the command can be run again.
    with refusals_as_failures(), file_errors():
        workspace = connection().get("workspace")
        with Client(*session, workspace, retry_seconds=2) as client, suppress(Unauthenticated):
            client.tokens.sign_out()
        logins.forget()
    return click.echo(printable(f"Signed out of {session.url}."))


COMMANDS = [login, logout]
