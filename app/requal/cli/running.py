"""What the commands that run others' programs share: their options, their log and their exit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from requal.cli import new_workspaces
from requal.cli.errors import Exit, Failure, refusals_as_failures
from requal.cli.options import F, connection, connection_options, seconds
from requal.cli.text import printable

if TYPE_CHECKING:
    from requal.worker import Job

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
