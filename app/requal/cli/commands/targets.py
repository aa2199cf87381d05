"""`requal policy` and `requal targets`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, duration_option
from requal.cli.text import duration
from requal.contract import limits
from requal.contract.states import PolicyDecision

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.targets import Target


@click.group(cls=Noun)
def policy() -> None:
    """Say which operations need a person.

    Of the rules that match an operation, the strictest wins. With none, it needs an approval.
    """


@policy.command("list")
@connected
@paged
def list_rules(client: Client, out: Output, window: Window) -> None:
    """List the rules."""
    show_list(
        out,
        client.policies.list(),
        window,
        "rules, so every operation needs an approval",
        ("Id", "Decision", "Target", "Action", "Set by"),
        lambda rule: (rule.id, rule.decision, rule.target, rule.action, rule.set_by),
    )


@policy.command("set")
@click.argument("decision", type=choice(PolicyDecision))
@click.option("--target", metavar="PATTERN", default="*", show_default=True, help="* stands for any text.")
@click.option("--action", metavar="PATTERN", default="*", show_default=True)
@connected
def set_rule(client: Client, out: Output, **settings: Any) -> None:
    """Add a rule, or replace the one with the same patterns."""
    rule = client.policies.set(**settings)
    out.show(rule, f"Rule {rule.id}: {rule.decision} {rule.action} on {rule.target}.")


@policy.command("delete")
@click.argument("rule")
@connected
def delete_rule(client: Client, out: Output, rule: str) -> None:
    """Delete a rule, by its id."""
    out.show(client.policies.delete(rule), f"Deleted {rule}.")


@click.group(cls=Noun)
def targets() -> None:
    """Say what each target of operations can promise."""


@targets.command("list")
@connected
@paged
def list_targets(client: Client, out: Output, window: Window) -> None:
    """List the registered targets."""

    def row(target: Target) -> list[object]:
        replay = target.replay_window_seconds and duration(target.replay_window_seconds)
        return [target.name, target.lookup_origin, target.rejects_late_requests, replay, target.set_by]

    headers = ("Name", "Lookup", "Rejects late", "Replay window", "Set by")
    show_list(out, client.targets.list(), window, "targets", headers, row)


@targets.command("set")
@click.argument("target")
@click.option("--lookup-url", metavar="URL", help="Where Requal asks what became of a send.")
@click.option(
    "--lookup-token-file", metavar="FILE", help="Holds the lookup's bearer token. - is standard input."
)
@click.option(
    "--rejects-late-requests", is_flag=True, help="It refuses for ever a key that it called absent_final."
)
@duration_option("--replay-window", "replay_window_seconds", help="It applies each key once, for this long.")
@connected
def set_target(
    client: Client, out: Output, target: str, lookup_token_file: str | None, **settings: Any
) -> None:
    """Register a target, replacing all that was said of it."""
    if lookup_token_file is not None:
        with click.open_file(lookup_token_file, encoding="utf-8-sig", errors="replace") as file:
            settings["lookup_token"] = file.read(2 * limits.URL_CHARS).strip()
    out.show(client.targets.set(target, **settings), f"Registered {target}.")


@targets.command("delete")
@click.argument("target")
@connected
def delete_target(client: Client, out: Output, target: str) -> None:
    """Forget a target's promises. Its operations stay."""
    out.show(client.targets.delete(target), f"Deleted {target}.")


COMMANDS = [policy, targets]
