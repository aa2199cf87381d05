"""The command line: `python -m model`. It exits with 3 if a promise is broken, or a history refused."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import click

from model import histories
from model.search import GUARDS, MOST, Verifier, every_target


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Check the protocol's model with Spin."""


@main.command()
@click.option("--attempts", type=click.IntRange(1, MOST.attempts), default=2, show_default=True)
@click.option("--sends", type=click.IntRange(1, MOST.sends), default=2, show_default=True)
@click.option("--supervised", is_flag=True, help="Add every ruling of policy, approvals, denials and stops.")
def search(attempts: int, sends: int, supervised: bool) -> None:
    """Visit every state within these bounds, for each of the eight kinds of target."""
    with _verifier() as verifier:
        total = 0
        for bounds in every_target(attempts, sends, supervised=supervised):
            result = verifier.search(bounds)
            if result.broken:
                click.echo(f"{verifier.story(bounds)}{bounds}: the promise `{result.broken}` is broken.")
                sys.exit(3)
            click.echo(f"{result.states:>12,} states  {bounds}")
            total += result.states
    click.echo(f"{total:>12,} states in all, and no promise is broken.")


@main.command()
@click.argument("guard", type=click.Choice(list(GUARDS), case_sensitive=False))
def without(guard: str) -> None:
    """Show a short way to break a promise, once this guard is removed."""
    bounds = GUARDS[guard].bounds
    with _verifier(shortest=True) as verifier:
        broken = verifier.search(bounds, guard).broken
        click.echo(f"{verifier.story(bounds, guard)}That breaks the promise `{broken}`.")


@main.command()
@click.argument("export", type=click.File(encoding="utf-8"))
def replay(export: TextIO) -> None:
    """Hold a workspace's export against the model."""
    try:
        found = histories.replay([json.loads(line) for line in export])
    except (ValueError, KeyError, TypeError) as error:
        raise click.BadParameter(f"{export.name} is not an export that can be replayed: {error!r}") from None
    for move, times in found.moves.most_common():
        click.echo(f"{times:>9,} {move}")
    click.echo(
        "\n".join([*found.strays, f"{len(found.strays):,} of {found.histories:,} histories are refused."])
    )
    sys.exit(3 if found.strays else 0)


@contextmanager
def _verifier(*, shortest: bool = False) -> Iterator[Verifier]:
    with TemporaryDirectory() as directory:
        yield Verifier(Path(directory), shortest=shortest)


if __name__ == "__main__":
    main(prog_name="python -m model")
