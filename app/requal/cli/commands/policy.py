"""`requal policy`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, duration_option, json_value
from requal.cli.text import counted, duration, joined, shortened
from requal.contract.states import PolicyDecision

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.policies import (
        AppliedRule,
        Judgement,
        Policy,
        PolicyExplanation,
        PolicyPreview,
        PolicyRequest,
    )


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
        ("Id", "Decision", "Target", "Action", "Set by", "Terms"),
        lambda rule: (
            rule.name or rule.id,
            rule.decision,
            rule.target,
            rule.action,
            rule.set_by,
            _terms(rule),
        ),
    )


@policy.command("set")
@click.argument("decision", type=choice(PolicyDecision))
@click.option("--name", metavar="NAME", help="Replaces the rule of this name.")
@click.option("--target", metavar="PATTERN", default="*", show_default=True, help="* stands for any text.")
@click.option("--action", metavar="PATTERN", default="*", show_default=True)
@click.option("--when", metavar="CEL", help="A condition on target, action, arguments, task and principal.")
@click.option("--approvals", type=int, metavar="N", help="How many people must approve.  [default: 1]")
@click.option("--approvers", metavar="A,B", multiple=True, help="Principals and groups.  [default: any]")
@click.option("--limit", "most", type=json_value, metavar="MAX", help="The most that --of may add up to.")
@click.option("--of", metavar="CEL", help="What one operation spends.  [default: 1]")
@duration_option("--per", "per_seconds", help="The limit's sliding window.")
@click.option("--by", metavar="CEL", help="Each of its values has a sum of its own.")
@connected
def set_rule(client: Client, out: Output, approvers: Sequence[str], most: Any, **settings: Any) -> None:
    """Add a rule, or replace the one with the same name, or with the same patterns and condition."""
    parts = {"max": most} | {name: settings.pop(name) for name in ("of", "per_seconds", "by")}
    limit = {name: value for name, value in parts.items() if value is not None}
    if limit and not {"max", "per_seconds"} <= limit.keys():
        raise click.UsageError("A limit needs both --limit and --per, as in --limit 100 --per 1d.")
    names = [name.strip() for listed in approvers for name in listed.split(",")]
    rule = client.policies.set(approvers=names, limit=limit or None, **settings)
    what = joined(f"{rule.decision} {rule.action} on {rule.target}", _terms(rule), by="; ")
    out.show(rule, f"Rule {rule.name or rule.id}: {what}.")


@policy.command("delete")
@click.argument("rule")
@connected
def delete_rule(client: Client, out: Output, rule: str) -> None:
    """Delete a rule, by its name or its id."""
    out.show(client.policies.delete(rule), f"Deleted {rule}.")


@policy.command("test")
@click.argument("target", required=False)
@click.argument("action", required=False)
@click.option("--arguments", type=json_value, metavar="JSON", help="The request's arguments.")
@click.option("--task", "task_id", metavar="TASK", help="For conditions that read the task.")
@click.option("--principal", metavar="NAME", help="The proposer.  [default: you]")
@click.option("--draft", type=click.File("rb"), help="A YAML or JSON list of rules to take as set.")
@click.option("--without", metavar="RULE", multiple=True, help="A rule to take as deleted. Repeatable.")
@click.option("--last", type=int, metavar="N", help="How many past operations to judge.  [default: 200]")
@connected
def test_rules(
    client: Client,
    out: Output,
    draft: IO[bytes] | None,
    without: Sequence[str],
    last: int | None,
    **request: Any,
) -> None:
    """Explain one request, or with none show what a draft would have changed. Nothing is changed."""
    rules = _read_draft(draft) if draft else []
    if request["action"] is not None and last is None:
        out.show(client.policies.test(**request, set=rules, delete=without), _render_explanation)
    elif (draft or without) and all(value is None for value in request.values()):
        out.show(client.policies.preview(set=rules, delete=without, operations=last), _render_preview)
    else:
        raise click.UsageError("Give a TARGET and an ACTION, or only --draft or --without, with --last.")


def _read_draft(file: IO[bytes]) -> list[PolicyRequest]:
    from requal.cli.configfile import read_list
    from requal.contract.policies import PolicyRequest

    return read_list(file, list[PolicyRequest], "{target: prod, decision: forbid}")


def _terms(rule: Policy) -> str | None:
    people = f"{counted(rule.approvals, 'approval')} from {' or '.join(rule.approvers) or 'any approver'}"
    limit = rule.limit and joined(
        f"at most {rule.limit.max}",
        rule.limit.of != "1" and f"of {rule.limit.of}",
        f"in {duration(rule.limit.per_seconds)}",
        rule.limit.by and f"for each {rule.limit.by}",
        by=" ",
    )
    is_particular = rule.approvals > 1 or bool(rule.approvers)
    return joined(rule.when and f"when {rule.when}", limit, is_particular and people, by="; ") or None


def rule_table(out: Output, heading: str, rules: Sequence[AppliedRule]) -> None:
    if rules:
        out.heading(heading)
        out.table(
            ("Rule", "Decision", "Note"), [(r.name or r.id, r.decision, r.note) for r in rules], indent=2
        )


def _outcome(judged: Judgement) -> str:
    if judged.decision == "approve":
        return "is refused by a limit" if judged.over_policy_limit else f"needs {judged.needs}"
    return "is allowed" if judged.decision == "allow" else "is forbidden"


def _render_explanation(out: Output, found: PolicyExplanation) -> None:
    out.line(f"It {_outcome(found)}{'' if found.rules else ', since no rule matches'}.", "bold")
    rule_table(out, "Decided by", found.rules)
    rule_table(out, "Not decided by", found.other_rules)


def _render_preview(out: Output, found: PolicyPreview) -> None:
    out.line(f"The draft changes {len(found.changes)} of {counted(found.examined, 'operation')}.", "bold")
    if not found.complete:
        out.line("The time ran out before the latest were judged. Give a smaller --last.")
    for change in found.changes:
        out.heading(
            f"{change.operation_id}: {shortened(change.action, 40)} on {shortened(change.target, 40)}"
        )
        out.fields({"Today it": _outcome(change.before), "In the draft it": _outcome(change.after)})


COMMANDS = [policy]
