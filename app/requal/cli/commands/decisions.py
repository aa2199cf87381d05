"""`requal decisions`."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from requal.cli.ledger_filters import ledger_filters
from requal.cli.lists import Window, paged, show_list
from requal.cli.options import connected
from requal.cli.text import exact, joined, shortened

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.decisions import DecisionRecord

_TERMS = ("grantee", "actions", "tasks", "scope", "automatic", "max_uses", "ttl_seconds")
_HEADERS = ("At", "By", "Decision", "Task", "Target", "What")


@click.command()
@ledger_filters
@click.option("--csv", "as_csv", is_flag=True, help="Print them all as CSV that is safe in a spreadsheet.")
@connected
@paged
def decisions(client: Client, out: Output, window: Window, as_csv: bool, **filters: Any) -> None:
    """List who approved, denied, resolved or granted what, newest first.

    What policy allowed by itself is not listed. Days and months are local. In the CSV, an apostrophe goes
    before text that a spreadsheet would take for a formula or a number, and a cell is cut at 32,000
    characters.
    """
    listing = client.decisions.list(**filters)
    if not as_csv:
        show_list(out, listing, window, "decisions", _HEADERS, _row)
        return
    if out.as_json or window.cursor:
        raise click.UsageError("--csv goes with neither --json nor --cursor.")
    is_limited = (
        click.get_current_context().get_parameter_source("limit") is click.core.ParameterSource.COMMANDLINE
    )
    _print_csv(out, itertools.islice(listing, window.limit if is_limited else None))


def _row(one: DecisionRecord) -> list[object]:
    if one.terms is None:
        what = joined(one.action, one.arguments is not None and shortened(exact(one.arguments), 200), by=" ")
    else:
        terms = {name: one.terms[name] for name in _TERMS if one.terms.get(name)}
        what = f"{one.grant_id} {shortened(exact(terms), 200)}"
    decision = joined(one.kind, one.outcome and f"({one.outcome})", by=" ")
    what = joined(what, one.reason and f"reason: {exact(one.reason)}", by="  ")
    return [one.at, one.actor, decision, one.task_id, one.target, what]


def _print_csv(out: Output, found: Iterable[DecisionRecord]) -> None:
    from requal.rules import spreadsheets

    rows = map(spreadsheets.decision_line, found)
    first = list(itertools.islice(rows, 1))  # so that a refusal prints nothing
    lines = itertools.chain([spreadsheets.line(spreadsheets.DECISION_COLUMNS)], first, rows)
    if sys.stdout.isatty():
        for line in lines:
            out.line(line.removesuffix("\r\n"))
        return
    stdout = click.open_file("-", "wb")
    stdout.writelines(line.encode() for line in itertools.chain([spreadsheets.BYTE_ORDER_MARK], lines))
    stdout.flush()


COMMANDS = [decisions]
