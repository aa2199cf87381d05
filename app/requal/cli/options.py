"""What commands share: the connection, and the options and types that recur.

Every command's module is imported for `requal --help`, so the client and rich are imported only on use.
"""

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click

from requal.cli import logins, new_workspaces
from requal.cli.errors import file_errors, refusals_as_failures

if TYPE_CHECKING:
    from requal import Attempt, Client

F = TypeVar("F", bound=Callable[..., Any])

# Somebody is waiting at a terminal, and would rather hear soon that the server is down.
_RETRY_SECONDS = 2
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[f"requal.{option.name}"] = value


def connection_options(command: F) -> F:
    """`--url` and `--workspace`, which may stand before the command's name or after it."""
    for names, metavar, help_ in (
        (["-w", "--workspace"], "NAME", "The workspace.  [default: REQUAL_WORKSPACE, or default]"),
        (["--url"], "URL", "The server.  [default: REQUAL_URL, or the local one]"),
    ):
        click.option(*names, metavar=metavar, help=help_, expose_value=False, callback=_remember)(command)
    return command


def connection() -> dict[str, str]:
    """The `url` and `workspace` that the command line gave, as a client takes them."""
    meta = click.get_current_context().meta
    return {name: meta[f"requal.{name}"] for name in ("url", "workspace") if f"requal.{name}" in meta}


def operator_client() -> "Client":
    """It may read `admin-token` or a person's session, so it is not for an agent's work."""
    from requal import Client

    given = connection()
    url, token = logins.in_use(given.get("url")) or (given.get("url"), None)
    client = Client(url, token, given.get("workspace"), retry_seconds=_RETRY_SECONDS)
    new_workspaces.confirm_before_writing(client)
    return client


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """An operator's command: it gets a `Client` and an `Output`, and `--json`, `--url` and `--workspace`."""

    @functools.wraps(command)
    def run(as_json: bool, **arguments: Any) -> None:
        from requal.cli.output import Output

        flags = [word for name, value in connection().items() for word in (f"--{name}", value)]
        with (
            refusals_as_failures(as_json=as_json),
            file_errors(),
            logins.explaining_its_end(connection().get("url")),
            operator_client() as client,
        ):
            command(client, Output(as_json=as_json, flags=flags), **arguments)

    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(connection_options(run))


def own_attempt(client: "Client") -> "Attempt | None":
    """The attempt whose token the command runs under, as it does in a program that a worker started."""
    from requal import Forbidden

    try:
        return client.attempts.current()
    except Forbidden:
        return None


def reason_option(help_: str = "Why, for the ledger.", *, required: bool = False) -> Callable[[F], F]:
    return click.option("--reason", metavar="TEXT", required=required, help=help_)


def choice(vocabulary: Any) -> "click.Choice[str]":
    """Of one of the contract's `Literal` types."""
    return click.Choice(get_args(vocabulary))


class Noun(click.Group):
    """A group that, given no verb, runs the first that it was given: its `list`, as a rule."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = [next(iter(self.commands)), *args]
        return super().parse_args(ctx, args)


def seconds(text: str) -> int:
    """A duration: seconds, or a number with `s`, `m`, `h` or `d`."""
    if not (found := re.fullmatch(r"([0-9]{1,12})([smhd]?)", str(text).strip().lower())):
        raise ValueError(f"{text!r} is not a duration such as 90, 15m, 2h or 7d.")
    return int(found[1]) * _SECONDS_IN[found[2]]


def duration_option(*names: str, help: str) -> Callable[[F], F]:
    return click.option(*names, type=seconds, metavar="DURATION", help=help)


def json_value(text: str) -> Any:
    from requal.contract import documents

    try:
        return documents.parse(text)
    except ValueError as error:
        raise ValueError(f"it is not JSON: {error}. Text needs double quotes around it.") from None


def prerequisite(text: str) -> dict[str, str]:
    """`TASK`, or `TASK=CONDITION`."""
    task, equals, condition = text.strip().partition("=")
    return {"task": task, "condition": condition} if equals else {"task": task}
