"""`requal inbox`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from requal.cli.commands.grants import covered
from requal.cli.options import connected
from requal.cli.text import joined, shortened
from requal.contract import limits

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.grants import Grant
    from requal.contract.inbox import AwaitedReview, Inbox
    from requal.contract.operations import Operation


@click.command()
@click.option(
    "--limit", type=click.IntRange(1, limits.PAGE_ITEMS), metavar="N", help="At most N of each kind."
)
@connected
def inbox(client: Client, out: Output, limit: int | None) -> None:
    """List all that awaits you, each with its command."""
    out.show(client.inbox(limit=limit), _render)


def _render(out: Output, inbox: Inbox) -> None:
    sections: dict[str, list[tuple[str, Sequence[str]]]] = {
        "Operations to approve": [(_operation(o), ["operations", "approve", o.id]) for o in inbox.operations],
        "Operations that may have been applied": [
            (_operation(o), ["operations", "show", o.id]) for o in inbox.unknown_operations
        ],
        "Questions to answer": [
            (f"{q.task_id}: {shortened(q.text)}", ["questions", "answer", q.id]) for q in inbox.questions
        ],
        "Grants to decide": [(_grant(g), ["grants", "show", g.id]) for g in inbox.grants],
        "Grants that you can spend": [(_grant(g), ["recover", "--grant", g.id]) for g in inbox.held_grants],
        "Reports to review": [(_review(r), ["review", r.report.task_id]) for r in inbox.reviews],
    }
    count = sum(map(len, sections.values()))
    out.line(f"Awaiting you: {count}{' and more' if inbox.more else ''}." if count else "Nothing awaits you.")
    for heading, steps in sections.items():
        out.next_steps(steps, heading)


def _operation(operation: Operation) -> str:
    what = f"{operation.task_id}: {shortened(operation.action, 60)} on {shortened(operation.target, 60)}"
    if not (operation.needs and any(rule.approvals > 1 or rule.approvers for rule in operation.rules)):
        return what
    given = joined(*(one.by for one in operation.approvals))
    return joined(what, given and f"approved by {given}", f"needs {operation.needs}", by="; ")


def _grant(grant: Grant) -> str:
    return f"{grant.grantee} to {' or '.join(grant.actions)} {covered(grant)}: {shortened(grant.reason)}"


def _review(awaited: AwaitedReview) -> str:
    return joined(
        f"{awaited.report.task_id}: {shortened(awaited.title)}", awaited.stale and "(stale)", by=" "
    )


COMMANDS = [inbox]
