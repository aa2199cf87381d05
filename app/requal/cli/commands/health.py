"""`requal health`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from requal.cli.errors import Exit, leave
from requal.cli.options import connected

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.health import Health


@click.command()
@connected
def health(client: Client, out: Output) -> None:
    """Ask whether the service answers. Exits 1 if a part fails.

    It needs no token, and says nothing of any task: for those, see `requal tasks --attention`.
    """
    answer = client.health()
    out.show(answer, _render)
    if answer.status == "fail":
        leave(Exit.NOT_GOOD)


def _render(out: Output, health: Health) -> None:
    out.line(f"Requal {health.version}: {health.status}", "bold")
    rows = [(name, out.verdict(check.status), check.detail) for name, check in health.checks.items()]
    out.table(("Part", "Status", "Detail"), rows)


COMMANDS = [health]
