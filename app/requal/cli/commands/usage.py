"""`requal usage`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from requal.cli.options import connected

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.usage import Usage, UsageSummary


@click.command()
@click.option("--days", type=int, default=7, show_default=True, help="Up to today, in UTC.")
@click.option("--queue", metavar="NAME")
@connected
def usage(client: Client, out: Output, days: int, queue: str | None) -> None:
    """Show what work has cost, by day and by queue.

    `requal status` shows a task's.
    """
    out.show(client.workspaces.usage(days=days, queue=queue), _render)


def _render(out: Output, summary: UsageSummary) -> None:
    from requal.contract._usage import dollars

    def row(name: object, used: Usage) -> list[object]:
        return [str(name), dollars(used.cost_usd), f"{used.input_tokens:,}", f"{used.output_tokens:,}"]

    if not summary.days:
        out.line(f"No worker has stated any usage since {summary.since}.")
        return
    headers = ("Cost", "Tokens in", "Tokens out")
    out.table(("Day", *headers), [*(row(one.day, one) for one in summary.days), row("Total", summary.total)])
    out.line()
    out.table(("Queue", *headers), [row(one.queue, one) for one in summary.queues])


COMMANDS = [usage]
