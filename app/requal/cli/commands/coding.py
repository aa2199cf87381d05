"""`requal claude`, `requal codex` and `requal opencode`, which have the same verbs."""

from __future__ import annotations

import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from requal.adapters.coding import SetupError
from requal.cli.errors import Exit, Failure
from requal.cli.options import F, seconds
from requal.cli.running import work, worker_options
from requal.cli.text import printable
from requal.cli.worktrees import handler_for, worktree_option

if TYPE_CHECKING:
    from requal.adapters.coding.launcher import Launcher
    from requal.adapters.coding.runtime import InstalledRuntime, Runtime
    from requal.worker import Job, Result
    from requal.worker.worktrees import Worktrees

_patterns_option = click.option(
    "--patterns",
    "patterns_file",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    envvar="REQUAL_PATTERNS",
    help="A TOML file that says which calls are gated.  [default: REQUAL_PATTERNS, or the usual ones]",
)


def _target(name: str) -> str:
    from requal.contract.base import NAME_PATTERN

    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(f"{name!r} is not a target's name.")
    return name


def _group(name: str, title: str) -> click.Group:
    group = click.Group(name, help=f"Run tasks with {title}, its side effects gated.")

    @group.command()
    @_program_option(name, title)
    @_patterns_option
    @click.argument("command", required=False)
    def check(program: str | None, patterns_file: Path | None, command: str | None) -> None:
        """See that the gate is in force here; or, given a shell COMMAND, whether it would be gated.

        A pattern names a program, its first operands in order, and options that may stand anywhere. Only * is
        special. COMMAND is parsed as Bash, so a pattern is found in a pipeline, in `sh -c` and behind sudo,
        but not in a commit message. `defaults = false` in the patterns file drops the usual patterns.

        Checking the gate starts the agent's program, and so may run your own session hooks. It asks no model.
        """
        from requal.adapters.coding.launcher import Launcher

        with _setup_errors():
            if command is None:
                Launcher(_runtime(name, program), patterns_file=patterns_file).check()
            click.echo("The gate is in force." if command is None else _verdict(command, patterns_file))

    @group.command()
    @_program_option(name, title)
    @_patterns_option
    @click.option("--model", metavar="NAME", help=f"The model.  [default: as {title}'s settings say]")
    @click.option(
        "--approval-wait",
        type=seconds,
        default="60s",
        show_default=True,
        metavar="DURATION",
        help="How long a call waits for a person before its task is handed back. At most 10m.",
    )
    @click.option(
        "--target",
        "targets",
        multiple=True,
        type=_target,
        metavar="NAME",
        help="Give the agent this gateway target's tools, as an MCP server. Repeatable.",
    )
    @worker_options
    @worktree_option
    def worker(
        program: str | None,
        patterns_file: Path | None,
        model: str | None,
        approval_wait: int,
        targets: tuple[str, ...],
        worktrees: Worktrees | None,
        **options: Any,
    ) -> None:
        """Take tasks, and give each to the agent, in this folder or in a worktree.

        The prompt holds the task, its upstream results, and what became of earlier attempts and gated calls.
        The agent's last message is the report's summary. If the agent does not load the gate, the worker
        hands the task back and exits with 1. Start the agent only this way: under `requal worker` nothing
        checks the gate, and the results of gated calls may go unrecorded.
        """
        from requal.adapters.coding.admission import LONGEST_WAIT_SECONDS
        from requal.adapters.coding.launcher import Launcher

        if approval_wait > LONGEST_WAIT_SECONDS:
            raise Failure(f"--approval-wait may be at most {LONGEST_WAIT_SECONDS} seconds.")
        with _setup_errors():
            _work(
                Launcher(_runtime(name, program), model, patterns_file, approval_wait, targets),
                worktrees,
                options,
            )

    return group


def _group_with_install(name: str, title: str) -> click.Group:
    group = _group(name, title)

    @group.command()
    @_program_option(name, title)
    def install(program: str | None) -> None:
        """Add the gate to your settings. Outside an attempt it does nothing.

        It names this installation's Python, so install it again after moving that.
        """
        with _setup_errors():
            _tell(
                _installed(name, program).install(),
                "The gate is installed.",
                "The gate was installed already.",
            )

    @group.command()
    def uninstall() -> None:
        """Take the gate out of your settings."""
        with _setup_errors():
            _tell(_installed(name).uninstall(), "The gate is removed.", "The gate was not installed.")

    return group


def _program_option(name: str, title: str) -> Callable[[F], F]:
    return click.option("--program", metavar="PATH", help=f"{title}'s program.  [default: {name}]")


def _work(launcher: Launcher, worktrees: Worktrees | None, options: dict[str, Any]) -> None:
    faults: list[SetupError] = []

    def handle(job: Job, folder: Path) -> Result | None:
        try:
            launcher.check(folder)  # again, since settings change while a worker waits
        except SetupError as fault:
            # The fault is this worker's, and would fail every task in the queue.
            if not faults:
                signal.raise_signal(signal.SIGTERM)
            faults.append(fault)
            job.yield_()
            return None
        return launcher.run(job, folder)

    launcher.check()
    with handler_for(handle, worktrees) as handler:
        work(handler, **options)
    if faults:
        raise faults[0]


def _runtime(name: str, program: str | None) -> Runtime:
    from requal.adapters.coding.claude import Claude

    return Claude(program) if name == Claude.name else _installed(name, program)


def _installed(name: str, program: str | None = None) -> InstalledRuntime:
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


COMMANDS = [
    _group("claude", "Claude Code"),
    _group_with_install("codex", "Codex"),
    _group_with_install("opencode", "OpenCode"),
]
