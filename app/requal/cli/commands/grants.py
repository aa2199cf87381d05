"""`requal grants`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, duration_option, reason_option
from requal.cli.text import duration, joined, relative, shortened
from requal.contract.states import AutomaticKind, GrantState, RecoveryAction

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.grants import Grant, Hold

_grant = click.argument("grant")


def _hold(text: str) -> dict[str, Any]:
    task, equals, upstreams = (part.strip() for part in text.partition("="))
    if not (task and equals and upstreams):
        raise ValueError(f"{text!r} must name the held task and those that it waits for: qa=dev,ops.")
    conditions = (upstream.strip().partition("=") for upstream in upstreams.split(","))
    return {
        "task": task,
        "until": [{"task": name, "condition": given or "succeeded"} for name, _, given in conditions],
    }


@click.group(cls=Noun)
def grants() -> None:
    """Request and decide recovery grants."""


@grants.command("list")
@click.option("--state", type=choice(GrantState))
@click.option("--grantee", metavar="NAME")
@click.option("--incident", "incident_id", metavar="INCIDENT", help="Only those for this incident.")
@click.option("--task", "task_id", metavar="TASK", help="Only those that name this task.")
@click.option("--standing/--no-standing", default=None, help="Only standing grants, or only the others.")
@connected
@paged
def list_(client: Client, out: Output, window: Window, **wanted: Any) -> None:
    """List grants."""

    def row(grant: Grant) -> list[object]:
        uses, reason = f"{grant.uses}/{grant.max_uses}", shortened(grant.reason)
        return [grant.id, out.verdict(_state(grant)), grant.grantee, uses, covered(grant), reason]

    headers = ("Id", "State", "Grantee", "Uses", "Tasks", "Reason")
    show_list(out, client.grants.list(**wanted), window, "grants", headers, row)


@grants.command()
@_grant
@connected
def show(client: Client, out: Output, grant: str) -> None:
    """Show all that a grant allows and holds."""
    out.show(client.grants.get(grant), _render)


@grants.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@reason_option(required=True)
@click.option(
    "--action",
    "actions",
    type=choice(RecoveryAction),
    multiple=True,
    default=["redispatch"],
    show_default=True,
    help="Repeatable.",
)
@click.option("--grantee", metavar="NAME", help="Who may spend it.  [default: you]")
@click.option("--queue", "queues", multiple=True, metavar="NAME", help="Cover all its tasks. Repeatable.")
@click.option(
    "--schedule", "schedules", multiple=True, metavar="NAME", help="Cover all its runs. Repeatable."
)
@click.option("--max-uses", type=int, help="[default: one for each TASK, or 100]")
@click.option("--max-uses-per-task", type=int, help="[default: 3, with --queue or --schedule]")
@click.option(
    "--automatic",
    type=choice(AutomaticKind),
    multiple=True,
    help="Requal spends it by itself on this kind of incident. Repeatable.",
)
@duration_option("--backoff", "backoff_seconds", help="The first automatic recovery's wait.  [default: 5s]")
@click.option("--suspend-after", type=int, help="How many recoveries may fail in a row.  [default: 5]")
@duration_option("--ttl", "ttl_seconds", help="How long it lasts, from its approval.  [default: 1h]")
@click.option("--incident", "incident_id", metavar="ID", help="The incident that it answers.")
@click.option("--require-review", is_flag=True, help="What it recovers needs a review, even if waived.")
@click.option(
    "--hold",
    "holds",
    type=_hold,
    multiple=True,
    metavar="TASK=A,B[=CONDITION]",
    help="Hold TASK until A and B have succeeded, or each has its own condition. Repeatable.",
)
@connected
def request(client: Client, out: Output, tasks: tuple[str, ...], **terms: Any) -> None:
    """Ask for a grant to recover tasks.

    \b
        requal grants request dev ops --reason "Their node died" \\
            --hold qa=dev=reported,ops=reported
        requal grants request --queue dev --automatic lost --ttl 7d \\
            --reason "Spot machines come and go"
    """
    scope = {kind: list(names) for kind in ("queues", "schedules") if (names := terms.pop(kind))}
    if bool(tasks) == bool(scope):
        raise click.UsageError("Either name the tasks, or give --queue or --schedule.")
    out.show(client.grants.request(tasks, scope=scope or None, **terms), _render)


@grants.command()
@_grant
@reason_option()
@connected
def approve(client: Client, out: Output, grant: str, reason: str | None) -> None:
    """Approve somebody else's request. Its holds take effect."""
    out.show(client.grants.approve(grant, reason=reason), _render)


@grants.command()
@_grant
@reason_option()
@connected
def deny(client: Client, out: Output, grant: str, reason: str | None) -> None:
    """Deny a request."""
    out.show(client.grants.deny(grant, reason=reason), _render)


@grants.command()
@_grant
@reason_option()
@connected
def revoke(client: Client, out: Output, grant: str, reason: str | None) -> None:
    """Revoke a grant, and interrupt what it recovered that is not yet dispatched."""
    out.show(client.grants.revoke(grant, reason=reason), _render)


@grants.command()
@_grant
@reason_option()
@connected
def resume(client: Client, out: Output, grant: str, reason: str | None) -> None:
    """Let an automatic grant that has suspended itself go on."""
    out.show(client.grants.resume(grant, reason=reason), _render)


@grants.command()
@_grant
@click.option("--task", metavar="TASK", help="The held task.  [default: all of them]")
@reason_option()
@connected
def lift(client: Client, out: Output, grant: str, task: str | None, reason: str | None) -> None:
    """Lift a grant's holds."""
    out.show(client.grants.lift(grant, task=task, reason=reason), _render)


def covered(grant: Grant) -> str:
    if grant.scope:
        from requal.rules.grants import describe

        return f"any task of {describe(grant.scope)}"
    more = len(grant.tasks) - 3
    return joined(*(pin.task for pin in grant.tasks[:3]), more > 0 and f"{more} more")


def _render(out: Output, grant: Grant) -> None:
    out.line(f"Grant {grant.id} is {_state(grant)}.", "bold")
    out.fields(
        {
            "Grantee": grant.grantee,
            "Requested": f"by {grant.requested_by}, {relative(grant.created_at)}",
            "Reason": grant.reason,
            "Incident": grant.incident_id,
            "Tasks": [f"{pin.task} (revision {pin.revision})" for pin in grant.tasks] or covered(grant),
            "Actions": grant.actions,
            "Uses": f"{grant.uses} of {grant.max_uses}",
            "Uses for each task": grant.max_uses_per_task,
            "Automatic": _automatic(grant) if grant.automatic else None,
            "Expiry": relative(grant.expires_at) or f"{duration(grant.ttl_seconds)} after its approval",
            "Requires review": grant.require_review or None,
            **{f"Holds {hold.task}": _until(hold) for hold in grant.holds},
            "Decided": grant.decided_by and joined(f"by {grant.decided_by}", grant.decision_reason, by=": "),
            "Revoked": grant.revoked_by and f"by {grant.revoked_by}",
        }
    )
    if grant.state == "pending":
        out.next_steps(
            [(f"An approver other than {grant.requested_by} runs:", ["grants", "approve", grant.id])]
        )
    elif _state(grant) == "suspended":
        out.next_steps([("Once the cause is mended, an approver runs:", ["grants", "resume", grant.id])])
    elif grant.state == "effective" and not grant.automatic:
        out.next_steps([(f"To spend it, {grant.grantee} runs:", ["recover", "--grant", grant.id])])


def _state(grant: Grant) -> str:
    return "suspended" if grant.suspended_at and grant.state == "effective" else grant.state


def _automatic(grant: Grant) -> str:
    return (
        f"on {joined(*grant.automatic)}, after {duration(grant.backoff_seconds)}, "
        f"until {grant.suspend_after} recoveries in a row fail ({grant.failures} so far)"
    )


def _until(hold: Hold) -> str:
    conditions = joined(*(f"{until.task}={until.condition}" for until in hold.until))
    return joined(f"until {conditions}", hold.lifted_by and f"(lifted by {hold.lifted_by})", by=" ")


COMMANDS = [grants]
