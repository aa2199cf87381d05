"""`requal codex` and `requal opencode`, which have the same verbs."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from requal.adapters.coding import SetupError
from requal.cli.commands.worker import work, worker_options
from requal.cli.errors import Exit, Failure
from requal.cli.options import seconds
from requal.cli.text import printable

if TYPE_CHECKING:
    from requal.adapters.coding.launcher import Launcher
    from requal.adapters.coding.runtime import Runtime
    from requal.worker import Job, Result

_patterns_option = click.option(
    "--patterns",
    "patterns_file",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    envvar="REQUAL_PATTERNS",
    help="A TOML file that says which calls are gated.  [default: REQUAL_PATTERNS, or the usual ones]",
)


def _group(name: str, title: str) -> click.Group:
    group = click.Group(name, help=f"Run tasks with {title}, its side effects gated.")
    program_option = click.option("--program", metavar="PATH", help=f"{title}'s program.  [default: {name}]")

    @group.command()
    @program_option
    def install(program: str | None) -> None:
        """Add the gate to your settings. Outside an attempt it does nothing."""
        with _setup_errors():
            _tell(
                _runtime(name, program).install(), "The gate is installed.", "The gate was installed already."
            )

    @group.command()
    def uninstall() -> None:
        """Take the gate out of your settings."""
        with _setup_errors():
            _tell(_runtime(name).uninstall(), "The gate is removed.", "The gate was not installed.")

    @group.command()
    @program_option
    @_patterns_option
    @click.argument("command", required=False)
    def check(program: str | None, patterns_file: Path | None, command: str | None) -> None:
        """See that the gate is in force here; or, given a shell COMMAND, whether it would be gated."""
        from requal.adapters.coding.launcher import Launcher

        with _setup_errors():
            if command is None:
                Launcher(_runtime(name, program), patterns_file=patterns_file).check()
            click.echo("The gate is in force." if command is None else _verdict(command, patterns_file))

    @group.command()
    @program_option
    @_patterns_option
    @click.option("--model", metavar="NAME", help=f"The model.  [default: as {title}'s settings say]")
    @click.option(
        "--approval-wait",
        type=seconds,
        default="60s",
        show_default=True,
        metavar="DURATION",
        help="How long a call waits for a person before its task is handed back.",
    )
    @worker_options
    def worker(
        program: str | None, patterns_file: Path | None, model: str | None, approval_wait: int, **options: Any
    ) -> None:
        """Take tasks, and give each to the agent, in this folder."""
        from requal.adapters.coding.admission import LONGEST_WAIT_SECONDS
        from requal.adapters.coding.launcher import Launcher

        if approval_wait > LONGEST_WAIT_SECONDS:
            raise Failure(f"--approval-wait may be at most {LONGEST_WAIT_SECONDS} seconds.")
        with _setup_errors():
            _work(Launcher(_runtime(name, program), model, patterns_file, approval_wait), options)

    return group


def _work(launcher: Launcher, options: dict[str, Any]) -> None:
    faults: list[SetupError] = []

    def handle(job: Job) -> Result | None:
        try:
            launcher.check()  # again, since settings change while a worker waits
        except SetupError as fault:
            # The fault is this worker's, and would fail every task in the queue.
            if not faults:
                signal.raise_signal(signal.SIGTERM)
            faults.append(fault)
            job.yield_()
            return None
        return launcher.run(job)

    launcher.check()
    work(handle, **options)
    if faults:
        raise faults[0]


def _runtime(name: str, program: str | None = None) -> Runtime:
    from requal.adapters.coding.codex import Codex
    from requal.adapters.coding.opencode import OpenCode

    return Codex(program) if name == Codex.name else OpenCode(program)


def _verdict(command: str, patterns_file: Path | None) -> str:
    from requal.adapters.coding import patterns
    from requal.adapters.coding.calls import Call

    try:
        effects = patterns.load(str(patterns_file or "")).effects(Call("shell", None, command, "."))
    except ValueError as error:
        return f"Blocked: {error}."
    actions = printable(", ".join(f"`{effect.action}`" for effect in effects))
    if len(effects) > 1:
        return f"Blocked: each of {actions} needs a call of its own."
    return f"Gated: target `shell`, action {actions}." if effects else "Not gated."


def _tell(changed: list[Path], done: str, needless: str) -> None:
    for path in changed:
        click.echo(printable(f"Changed {path}"))
    click.echo(done if changed else needless)


@contextmanager
def _setup_errors() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise Failure(" ".join(str(error).split()), Exit.NOT_GOOD) from None


COMMANDS = [_group("codex", "Codex"), _group("opencode", "OpenCode")]
