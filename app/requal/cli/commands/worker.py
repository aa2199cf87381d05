"""`requal worker`, and what any command that runs a worker can share: its options, its log and its exit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from requal.cli import new_workspaces
from requal.cli.errors import Exit, Failure, refusals_as_failures
from requal.cli.options import F, connection, connection_options, seconds
from requal.cli.text import printable
from requal.cli.worktrees import handler_for, worktree_option

if TYPE_CHECKING:
    from requal.worker import Job, Result
    from requal.worker.worktrees import Worktrees

# The first word that is no option of ours starts the command, so `--` may be left out.
PASSES_COMMAND = {"allow_interspersed_args": False}
_LOG_LINES_HELD = 10_000
_COUNT: dict[str, Any] = {"type": click.IntRange(1, 100_000), "metavar": "N"}


def _duration(text: str) -> int:
    from requal.contract import limits

    if (duration := seconds(text)) > limits.DEADLINE_SECONDS:
        raise ValueError(f"{text!r} is longer than {limits.DEADLINE_SECONDS // limits.DAY} days.")
    return duration


def timeout_option(*names: str, default: str, help: str) -> Callable[[F], F]:
    return click.option(
        *names, type=_duration, metavar="DURATION", default=default, show_default=True, help=help
    )


stop_option = timeout_option(
    "--stop-timeout", "stop_seconds", default="15s", help="How long work has to end once told to."
)
node_option = click.option("--node", metavar="NAME", help="Where this runs.  [default: the host's name]")


def worker_options(command: F) -> F:
    """The keyword arguments of `work`."""
    options = [
        click.option(
            "-q",
            "--queue",
            "queues",
            multiple=True,
            metavar="NAME",
            default=["default"],
            help="Take tasks from this queue. Repeatable.  [default: default]",
        ),
        click.option("-c", "--concurrency", **_COUNT, default=1, help="Tasks at a time.  [default: 1]"),
        click.option("--max-tasks", **_COUNT, help="Exit after this many tasks."),
        timeout_option(
            "--drain",
            "drain_seconds",
            default="20s",
            help="How long work may go on after SIGTERM or Ctrl-C. A second signal ends it.",
        ),
        stop_option,
        node_option,
        connection_options,
    ]
    for option in reversed(options):
        option(command)
    return command


def require_program(name: str) -> None:
    """Else a typing mistake would fail every task in the queue."""
    import shutil

    if shutil.which(name) is None:
        raise Failure(f"There is no program {name!r} that can be run. For a shell line, use sh -c '...'.")


def restore_environment() -> None:
    """Make this process fit to pass its files and its environment on to a command."""
    import os

    import psutil

    from requal.worker.children import open_standard_files

    open_standard_files()
    # In the C locale, which is cron's, Python sets this for itself. It changes how grep and tr read bytes.
    if (given := psutil.Process().environ().get("LC_CTYPE")) is not None:
        os.environ["LC_CTYPE"] = given
    else:
        os.environ.pop("LC_CTYPE", None)


def work(handler: Callable[[Job], Any], **options: Any) -> None:
    """Run a worker until it is stopped."""
    from requal import Client
    from requal.worker import Abandoned, Worker

    restore_environment()
    with refusals_as_failures(), logging_to_stderr("INFO"):
        given = connection()
        with Client(given.get("url"), workspace=given.get("workspace"), agent=True) as client:
            new_workspaces.confirm(client)
        worker = Worker(handler, **{**options, **given})
        click.echo(printable(f"requal: Waiting for tasks in {', '.join(options['queues'])}."), err=True)
        try:
            worker.run()
        except Abandoned as error:
            raise Failure(str(error), Exit.NOT_GOOD) from None


@contextmanager
def logging_to_stderr(level: str) -> Iterator[None]:
    """By way of a thread, so that a reader who has stopped reading holds up no heartbeat."""
    import logging
    import os
    import queue
    import threading
    from contextlib import suppress

    lines: queue.Queue[str] = queue.Queue(_LOG_LINES_HELD)

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            with suppress(queue.Full):
                lines.put_nowait(f"requal: {printable(record.getMessage())}\n")

    def write() -> None:
        while line := lines.get():
            with suppress(OSError):
                os.write(2, line.encode(errors="replace"))

    log, handler = logging.getLogger("requal.worker"), Handler()
    writer = threading.Thread(target=write, name="requal-log", daemon=True)
    log.setLevel(level)
    log.addHandler(handler)
    writer.start()
    try:
        yield
    finally:
        log.removeHandler(handler)
        with suppress(queue.Full):
            lines.put_nowait("")
        writer.join(0.5)


@click.command(context_settings=PASSES_COMMAND)
@worker_options
@worktree_option
@click.argument("command", nargs=-1, required=True)
def worker(command: tuple[str, ...], worktrees: Worktrees | None, **options: Any) -> None:
    """Run COMMAND for each task. Its exit code decides the outcome.

    \b
      requal worker --queue builds -- ./build.sh --release

    It gets the assignment as JSON on standard input, and the attempt's token in REQUAL_TOKEN. REQUAL_URL,
    REQUAL_WORKSPACE, REQUAL_TASK_ID, REQUAL_ATTEMPT_ID and, for a traced task, TRACEPARENT say where it
    works. The last 8 KiB that it prints become the report's summary. It may write to these files:

    \b
      $REQUAL_OUTPUT_FILE      The task's output. Anything but JSON fails the task.
      $REQUAL_PROGRESS_FILE    A line for each real step. Printing is not progress.
      $REQUAL_USAGE_FILE       A line such as {"cost_usd": 0.42}: all it has used.
      $REQUAL_CHECKPOINT_FILE  JSON, which the next attempt gets in history.checkpoint.

    To end the command, the worker sends SIGTERM to all that it started, and SIGKILL after two thirds of the
    stop timeout. What a finished command leaves in its process group is ended too.
    """
    from requal.worker import run_command

    if worktrees is None:
        require_program(command[0])
        work(lambda job: run_command(job, command).result(), **options)
        return
    argv = [_program_for(worktrees, command[0]), *command[1:]]

    def run(job: Job, folder: Path) -> Result:
        return run_command(job, argv, cwd=folder, env={"PWD": str(folder)}).result()

    with handler_for(run, worktrees) as handler:
        work(handler, **options)


def _program_for(worktrees: Worktrees, program: str) -> str:
    """A path in the repository means each task's own copy. Any other starts from this folder."""
    is_path = Path(program).name != program
    if is_path and worktrees.has_file(program):
        return program
    require_program(program)
    return str(Path(program).absolute()) if is_path else program


COMMANDS = [worker]
