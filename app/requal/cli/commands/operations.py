"""`requal operations`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from requal.cli.commands.policy import rule_table
from requal.cli.errors import Exit, Failure
from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, duration_option, json_value, reason_option
from requal.cli.text import exact, joined, relative, shortened
from requal.contract.characters import is_hidden
from requal.contract.states import OperationState

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.operations import Operation

_operation = click.argument("operation")
_send = click.option(
    "--send", type=int, metavar="N", help="The latest send when you read it. After another, this is refused."
)


@click.group(cls=Noun)
def operations() -> None:
    """Approve side effects, and settle unknown ones."""


@operations.command("list")
@click.option("--task", "task_id", metavar="TASK")
@click.option("--state", type=choice(OperationState), multiple=True, help="Repeatable.")
@connected
@paged
def list_(client: Client, out: Output, window: Window, **wanted: Any) -> None:
    """List operations."""

    def row(found: Operation) -> list[object]:
        names = (shortened(name, 40) for name in (found.target, found.action, found.key))
        return [found.id, out.verdict(found.state), found.task_id, *names]

    headers = ("Id", "State", "Task", "Target", "Action", "Key")
    show_list(out, client.operations.list(**wanted), window, "operations", headers, row)


@operations.command()
@_operation
@connected
def show(client: Client, out: Output, operation: str) -> None:
    """Show an operation: its exact arguments, its sends and its lookups."""
    found = client.operations.get(operation)
    out.show(found, _render)
    if not out.as_json:
        out.next_steps(_next_steps(found))


@operations.command()
@_operation
@click.option("--digest", metavar="DIGEST", help="Approve this digest, which you have read, without asking.")
@click.option("-y", "--yes", is_flag=True, help="Approve what is shown, without asking.")
@duration_option("--ttl", "ttl_seconds", help="How long the approval lasts.  [default: 1d]")
@reason_option()
@_send
@click.option(
    "--target-set-at",
    type=datetime.fromisoformat,
    metavar="TIME",
    help="As you read it. If the target was set since, this is refused.",
)
@connected
def approve(
    client: Client,
    out: Output,
    operation: str,
    digest: str | None,
    yes: bool,
    send: int | None,
    target_set_at: datetime | None,
    **settings: Any,
) -> None:
    """Show an operation's exact arguments, and approve the digest shown.

    Invisible characters are shown as escapes, with a warning. Letters that merely look alike are not.
    """
    shown = client.operations.get(operation)
    _render(out.aside if out.as_json else out, shown)
    if digest is None:
        if not yes and shown.approval == "awaiting_approval":
            _confirm(out, shown)
        elif not yes:
            raise Failure(f"It awaits no approval: it is {shown.state}.", Exit.CONFLICT)
        digest = shown.digest
    approved = client.operations.approve(
        shown.id,
        digest,
        send=shown.send if send is None else send,
        target_set_at=target_set_at or shown.target_set_at,
        **settings,
    )
    expiry = f"The approval expires {relative(approved.approval_expires_at)}."
    rest = f"It still needs {approved.needs}." if approved.needs else expiry
    out.show(approved, f"Approved {approved.digest}. {rest}")


def _confirm(out: Output, operation: Operation) -> None:
    try:
        if click.confirm("\nApprove exactly this?", err=True):
            return
        advice = f"To deny it: {out.command('operations', 'deny', operation.id)}"
    except click.Abort:
        click.echo(err=True)
        advice = "In a script, give --digest or --yes."
    raise Failure(f"Nothing was approved. {advice}", Exit.NOT_GOOD)


@operations.command()
@_operation
@reason_option("Why. The agent reads it.")
@_send
@connected
def deny(client: Client, out: Output, operation: str, reason: str | None, send: int | None) -> None:
    """Deny an operation. Without --send, this also takes back an approval."""
    approval, done = None, f"Denied {operation}."
    if send is None:
        found = client.operations.get(operation)
        send, approval = found.send, found.approval
        if approval == "approved":
            _ask_at_a_terminal(out, found, "It is approved. Take that back?")
            done += f" That takes back the approval by {found.decided_by or 'policy'}."
    out.show(client.operations.deny(operation, reason=reason, send=send, approval=approval), done)


@operations.command()
@_operation
@click.argument("outcome", type=click.Choice(["succeeded", "failed", "not_applied"]))
@reason_option("Your evidence, for the ledger.", required=True)
@click.option("--result", type=json_value, metavar="JSON", help="The result that the agent gets on a rerun.")
@_send
@click.option("--state", type=click.Choice(["unknown", "received"]), help="Its state when you read it.")
@connected
def resolve(client: Client, out: Output, operation: str, send: int | None, **resolution: Any) -> None:
    """Say what became of an unsettled operation.

    After not_applied it may be sent again, so be sure that no request is still on its way.
    """
    if send is None:
        found = client.operations.get(operation)
        send = found.send
        if send > 1:
            _ask_at_a_terminal(out, found, f"Is this about send {send}?")
    resolved = client.operations.resolve(operation, send=send, **resolution)
    out.show(resolved, f"{resolved.id} is now {resolved.state}, as of send {send}.")


def _ask_at_a_terminal(out: Output, operation: Operation, question: str) -> None:
    """For a command that does not say what its user saw, where that may be out of date."""
    if sys.stdin.isatty():
        _render(out.aside, operation)
        if not click.confirm(f"\n{question}", err=True):
            raise Failure("Nothing was changed.", Exit.NOT_GOOD)


def _render(out: Output, operation: Operation) -> None:
    out.line(f"Operation {operation.id} is {operation.state}.", "bold")
    out.fields(
        {
            "Task": operation.task_id,
            "Proposed by": operation.proposed_by,
            "Key": exact(operation.key),
            "Target": exact(operation.target),
            "Target set": operation.target_set_at,
            "Action": exact(operation.action),
            "Digest": operation.digest,
            "Approval": _approval(operation),
            "Approved by": joined(*(joined(a.by, a.reason, by=": ") for a in operation.approvals), by="; ")
            or None,
            "Needs": operation.needs,
            "Replayable": operation.replayable or None,
            "Error": operation.error and shortened(f"{operation.error.kind}: {operation.error.message}", 500),
            "Resolved": operation.resolved_by
            and f"by {operation.resolved_by}: {operation.resolution_reason}",
        }
    )
    rule_table(out, "Policy", operation.rules)
    _history(out, operation)
    out.heading("Arguments")
    out.document(operation.arguments)
    covered = json.dumps([operation.target, operation.action, operation.arguments], ensure_ascii=False)
    if hidden := sorted(filter(is_hidden, set(covered))):
        codes = shortened(joined(*(f"U+{ord(character):04X}" for character in hidden)))
        out.line(
            f"Warning: it holds invisible or direction-changing characters, shown as escapes: {codes}.",
            "bold red",
        )


def _approval(operation: Operation) -> str:
    decided = operation.approval in ("approved", "denied")
    expiry = operation.approval == "approved" and relative(operation.approval_expires_at)
    return joined(
        f"{operation.approval} by {operation.decided_by or 'policy'}" if decided else operation.approval,
        expiry and f"expires {expiry}",
        operation.decision_reason,
        by="; ",
    )


def _history(out: Output, operation: Operation) -> None:
    if operation.sends:
        out.heading("Sends")
        sends = [(s.number, out.verdict(s.state), s.begun_at, s.idempotency_key) for s in operation.sends]
        out.table(("#", "State", "Begun", "Idempotency key"), sends, indent=2)
    if operation.lookups:
        out.heading("Lookups")
        lookups = [(look.send, look.finding, look.times, look.by, look.at) for look in operation.lookups]
        out.table(("Send", "Finding", "Times", "By", "At"), lookups, indent=2)
    if operation.result is not None:
        out.heading("Result")
        out.document(operation.result)


def _next_steps(operation: Operation) -> Iterator[tuple[str, list[str]]]:
    seen = [operation.id, "--send", str(operation.send)]
    if operation.approval == "awaiting_approval":
        set_at = ["--target-set-at", operation.target_set_at.isoformat()] if operation.target_set_at else []
        yield "Approve exactly this:", ["operations", "approve", *seen, *set_at, "--digest", operation.digest]
        yield "Or deny it:", ["operations", "deny", *seen]
    if operation.state in ("unknown", "received"):
        resolve = ["operations", "resolve", *seen, "--state", operation.state]
        yield (
            "Ask the target. If it was applied:",
            [*resolve, "succeeded", "--reason", "The target applied it"],
        )
        never = "The target did not apply it, and no request is on its way"
        yield "If it was not, and never will be:", [*resolve, "not_applied", "--reason", never]


COMMANDS = [operations]
