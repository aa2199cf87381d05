"""`requal summary`: outcome, delivery and acceptance side by side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from requal.cli.errors import Exit, leave
from requal.cli.options import connected, duration_option
from requal.cli.text import duration, joined

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.summary import Group, Summary

_COLUMNS = ("Light", "Count", "State", "Outcome", "Delivery", "Acceptance")


@click.command()
@duration_option("--since", "window_seconds", help="How far back to look (1d).")
@click.option("--check", is_flag=True, help="Exit 1 if anything is red.")
@connected
def summary(client: Client, out: Output, window_seconds: int | None, check: bool) -> None:
    """Count runs by outcome, delivery and acceptance together. Any bad part is red.

    Red is for a missed slot, an unconfirmed stop, a result that may not have arrived, and work that failed,
    was interrupted or rejected, is stalled or stale, or has an unknown operation. Green is for work that is
    done, with its result delivered or not required. The rest is yellow. Open tasks, and a schedule's latest
    slot, count however old they are.
    """
    answer = client.summary(window_seconds=window_seconds)
    out.show(answer, _render)
    if check and answer.light == "red":
        leave(Exit.NOT_GOOD)


def _render(out: Output, found: Summary) -> None:
    window = duration((found.as_of - found.since).total_seconds())
    if not (found.schedules or found.queues):
        out.line(f"No runs in the last {window}.")
        return
    out.line(f"The last {window}: {found.light}", f"bold {out.verdict(found.light).style}")
    for noun, groups in (("Schedule", found.schedules), ("Queue", found.queues)):
        if groups:
            out.line()
            out.table((noun, *_COLUMNS), [row for group in groups for row in _rows(out, group)])
    if found.light == "red":
        out.next_steps([("See what went wrong:", ["incidents"])])


def _rows(out: Output, group: Group) -> Iterator[list[object]]:
    slots = group.slots
    if slots and slots.missed:
        yield [group.name, out.verdict("red"), slots.missed, out.verdict("missed"), None, None, None]
    for tally in group.tallies:
        state = joined(tally.state, tally.unconfirmed and "unconfirmed", tally.concern)
        words = (state, tally.outcome, tally.delivery, tally.acceptance)
        yield [
            group.name,
            out.verdict(tally.light),
            tally.count,
            *(word and out.verdict(word) for word in words),
        ]
    if slots and slots.skipped:
        yield [group.name, out.verdict("yellow"), slots.skipped, out.verdict("skipped"), None, None, None]
    if slots and not (group.tallies or slots.missed or slots.skipped):
        yield [group.name, out.verdict(group.light), 0, None, None, None, None]


COMMANDS = [summary]
