"""`requal policy`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected
from requal.contract.states import PolicyDecision

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output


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


COMMANDS = [policy]
