"""`requal apply` and `requal config`."""

from __future__ import annotations

import difflib
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from requal.cli.errors import Exit, Failure
from requal.cli.options import connected
from requal.cli.text import joined

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.config import ConfigChange, ConfigPlan

_STYLES = {"+": "green", "-": "red", "~": "yellow"}
_VERBS = {"+": ("add", "added"), "~": ("change", "changed"), "-": ("remove", "removed")}


@click.command()
@connected
def config(client: Client, out: Output) -> None:
    """Print the workspace's settings, as a file for `requal apply`."""
    from requal.cli.configfile import as_yaml

    found = client.config.get().model_dump()
    if out.as_json:
        out.json(found)
    else:
        click.echo("\n".join(as_yaml({name: part}) for name, part in found.items()).encode(), nl=False)


@click.command()
@click.option("-f", "--file", required=True, metavar="FILE", help="YAML or JSON. - is standard input.")
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@click.option("--prune", is_flag=True, help="Remove what the file's sections do not list.")
@click.option("-y", "--yes", is_flag=True, help="At a terminal, prune without asking.")
@click.option("--encoding", metavar="NAME", help="The file's encoding, unless it is UTF-8, UTF-16 or UTF-32.")
@connected
def apply(
    client: Client, out: Output, file: str, dry_run: bool, prune: bool, yes: bool, encoding: str | None
) -> None:
    """Make the workspace's settings what a file says, all or none.

    Its sections are policies, targets, channels, schedules, queues and access. `requal config` prints one.
    """
    from requal.cli.configfile import ConfigFile
    from requal.cli.taskfile.errors import Unreadable
    from requal.contract.errors import Refused, error_for

    try:
        with click.open_file(file, "rb") as stream:
            read = ConfigFile(stream, encoding)
    except Unreadable as error:
        raise Failure(error.in_file(file)) from None
    try:
        if prune and not (dry_run or yes) and sys.stdin.isatty() and sys.stderr.isatty():
            _confirm(out.aside, client.config.apply(read.request, dry_run=True, prune=True))
        plan = client.config.apply(read.request, dry_run=dry_run, prune=prune)
    except Refused as refused:
        if not (errors := refused.problem.errors):
            raise
        located = Unreadable(refused.problem.detail, read.line_of(errors[0].field)).in_file(file)
        raise error_for(refused.problem.model_copy(update={"detail": located})) from None
    out.show(plan, _show)


def _confirm(out: Output, plan: ConfigPlan) -> None:
    if removals := [change for change in plan.changes if change.after is None]:
        for change in removals:
            _show_change(out, change)
        if not click.confirm("Remove them?", err=True):
            raise Failure("Nothing was changed.", Exit.NOT_GOOD)


def _show(out: Output, plan: ConfigPlan) -> None:
    for change in plan.changes:
        _show_change(out, change)
    counts = Counter(map(_mark, plan.changes))
    if not counts:
        out.line("Nothing to change.")
    elif plan.applied:
        out.line(
            joined(*(f"{counts[mark]} {done}" for mark, (_, done) in _VERBS.items() if counts[mark])) + "."
        )
    else:
        would = joined(*(f"{do} {counts[mark]}" for mark, (do, _) in _VERBS.items() if counts[mark]))
        out.line(f"This would {would}. Nothing was changed.")
    if plan.unlisted:
        out.heading("Not in the file, so --prune would remove")
        out.table((), [(change.section, change.name) for change in plan.unlisted], indent=2)
    if plan.applied:
        out.next_steps(step for change in plan.changes if (step := _next_step(change)))


def _mark(change: ConfigChange) -> str:
    return "+" if change.before is None else "-" if change.after is None else "~"


def _show_change(out: Output, change: ConfigChange) -> None:
    out.line(f"{_mark(change)} {change.section}: {change.name}", f"bold {_STYLES[_mark(change)]}")
    before, after = _lines(change.before), _lines(change.after)
    for line in list(difflib.unified_diff(before, after, n=len(before), lineterm=""))[3:]:
        out.line(f"{line[0]}   {line[1:]}", _STYLES.get(line[0], ""))


def _lines(entry: dict[str, Any] | None) -> list[str]:
    from requal.cli.configfile import as_yaml

    return as_yaml(entry).splitlines() if entry else []


def _next_step(change: ConfigChange) -> tuple[str, list[str]] | None:
    """This output often ends up in a build's log, so secrets are fetched apart."""
    if change.before is not None or change.after is None:
        return None
    if change.section == "access":
        return f"Give {change.name} a token, if it has none:", ["tokens", "issue", change.name]
    if change.section == "channels" and change.after["kind"] == "webhook":
        return f"Get a secret to verify {change.name}'s webhooks:", ["channels", "rotate", change.name]
    return None


COMMANDS = [apply, config]
