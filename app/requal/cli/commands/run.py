"""`requal run`."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import click

from requal.cli import new_workspaces
from requal.cli.errors import Exit, Failure, refusals_as_failures
from requal.cli.options import connection, connection_options, duration_option
from requal.cli.running import (
    PASSES_COMMAND,
    logging_to_stderr,
    node_option,
    restore_environment,
    stop_option,
    timeout_option,
)
from requal.cli.text import printable

if TYPE_CHECKING:
    from requal.contract.schedules import RunRequest, RunStart

# Long enough for a server to restart, and short enough not to make a job late.
_TIMEOUT_SECONDS = 10
_NEEDING_CRON = {
    "timezone": "--timezone",
    "channel": "--deliver",
    "deadline_seconds": "--deadline",
    "grace_seconds": "--grace",
    "lease_seconds": "--lease",
    "overlap": "--overlap",
    "title": "--title",
}


@click.command(context_settings=PASSES_COMMAND)
@click.option("--schedule", metavar="NAME", required=True, help="The schedule that this is a run of.")
@click.option("--cron", metavar="EXPR", help="When cron starts this line. Declares the schedule.")
@click.option("--timezone", metavar="ZONE", help="The zone of EXPR.  [default: the one that cron uses]")
@click.option("--deliver", "channel", metavar="CHANNEL", help="Send each result here.")
@duration_option("--deadline", "deadline_seconds", help="End a run that takes longer.  [default: 30m]")
@duration_option("--grace", "grace_seconds", help="A run that starts later is missed.  [default: 5m]")
@duration_option("--lease", "lease_seconds", help="A run that is silent longer is lost.  [default: 60s]")
@click.option(
    "--overlap",
    type=click.Choice(["skip", "allow"]),
    help="While an earlier run is still going.  [default: skip]",
)
@click.option("--title", metavar="TEXT", help="Each run's title.  [default: the schedule's name]")
@click.option(
    "--if-unreachable",
    type=click.Choice(["run", "skip"]),
    default="run",
    show_default=True,
    help="When Requal is down: run with no supervision, or not at all.",
)
@click.option(
    "--if-refused",
    type=click.Choice(["run", "skip"]),
    help="When Requal refuses to supervise the run.  [default: as --if-unreachable]",
)
@timeout_option(
    "--report-timeout", "report_seconds", default="60s", help="How long to keep trying to report."
)
@stop_option
@node_option
@connection_options
@click.argument("command", nargs=-1, required=True)
def run(
    schedule: str,
    command: tuple[str, ...],
    if_unreachable: str,
    if_refused: str | None,
    report_seconds: int,
    stop_seconds: int,
    node: str | None,
    **declared: Any,
) -> None:
    """Run COMMAND once under supervision, passing on its output and its exit code.

    Put it before the command of a crontab line, and Requal notices a run that fails, hangs or never starts.

    \b
      0 * * * *  requal run --schedule backup --cron '0 * * * *' -- ./backup.sh

    COMMAND gets cron's environment and open files, with the attempt's REQUAL_* variables and no terminal.
    The last 8 KiB of its output is the run's summary (from a file, on Linux only), and what it leaves in the
    background lives on. SIGTERM and Ctrl-C end it in good order; any other signal that ends this command
    kills it. While its queue is paused, it is not run.

    \b
    The exit code is COMMAND's own, or:
      0         it was skipped for overlap
      1         it succeeded, but its output could not be written
      2 to 7    it was not run, for the reason on standard error
      124       the deadline ended it
      125       it was cut off before it started, or would not end
      130, 143  Ctrl-C ended it; or SIGTERM, a stop or a lost lease did
    """
    from requal.worker.runs import Run

    restore_environment()
    try:
        url, started = _start(schedule, node, declared)
    except new_workspaces.Declined:
        raise
    except Failure as failure:
        choice = if_unreachable if failure.exit_code == Exit.UNREACHABLE else if_refused or if_unreachable
        _run_unsupervised(command, failure, skip=choice == "skip" or isinstance(failure, _Paused))
    if started.replaced_cron:
        _say(
            f"Schedule {schedule} was {started.replaced_cron!r}, and is now {started.schedule.cron!r}. "
            "If two lines share this name, a missed run goes unnoticed: give each line a name of its own."
        )
    if declared["channel"] not in (None, started.schedule.delivery.channel):
        _say(f"--deliver has no effect: {started.schedule.set_by} set this schedule, and its terms stand.")
    if started.assignment is None:
        _say("Skipped: an earlier run is still going.")
        return
    with logging_to_stderr("ERROR"):
        supervisor = Run(command, url, report_seconds=report_seconds, stop_seconds=stop_seconds)
        exit_code = supervisor.supervised(started.assignment)
    raise click.exceptions.Exit(exit_code)


class _Paused(Failure):
    """Somebody has asked that it not run."""


def _start(schedule: str, node: str | None, declared: dict[str, Any]) -> tuple[str, RunStart]:
    """Returns the server's URL too."""
    import tempfile

    from requal import Client, NotFound, Refused
    from requal.worker.connection import is_transient
    from requal.worker.runs import start

    try:
        tempfile.gettempdir()
    except OSError:
        raise Failure("No temporary folder can be written to. Is the disk full?", Exit.FAULT) from None
    settings: dict[str, Any] = {
        **connection(),
        "timeout": _TIMEOUT_SECONDS,
        "retry_seconds": _TIMEOUT_SECONDS,
    }
    with refusals_as_failures(), Client(**settings, agent=True) as client:
        request = _request(node, declared)
        new_workspaces.confirm(client)
        try:
            started = start(client, schedule, request)
        except NotFound as error:
            advice = "" if request.declare else " To declare it, add --cron."
            raise Failure(error.problem.detail + advice, Exit.NOT_FOUND) from None
        except Refused as error:
            if is_transient(error):
                raise Failure(str(error), Exit.UNREACHABLE) from None
            if any(blocker.code == "queue_paused" for blocker in error.problem.blockers or []):
                raise _Paused(f"{error.problem.detail} [{error.code}]", Exit.CONFLICT) from None
            raise
        return client.url, started


def _request(node: str | None, declared: dict[str, Any]) -> RunRequest:
    import socket

    from requal.client.bodies import given
    from requal.contract.schedules import RunRequest

    declared = {name: value for name, value in declared.items() if value is not None}
    if declared and "cron" not in declared:
        flag = _NEEDING_CRON[next(iter(declared))]
        raise Failure(f"{flag} is part of the schedule, so it needs --cron too.")
    return given(RunRequest, node=node or socket.gethostname() or None, declare=_declaration(declared))


def _declaration(declared: dict[str, Any]) -> dict[str, Any] | None:
    from requal.worker.runs import cron_zone

    if not declared:
        return None
    if (zone := declared.pop("timezone", None) or cron_zone()) is None:
        raise Failure("This machine's time zone has no name. Give one, as in --timezone Europe/Berlin.")
    delivery = {"channel": declared.pop("channel")} if "channel" in declared else {"mode": "not_required"}
    return {**declared, "timezone": zone, "delivery": delivery}


def _run_unsupervised(command: tuple[str, ...], why: Failure, *, skip: bool) -> NoReturn:
    from requal.worker.children import NotStarted
    from requal.worker.runs import unsupervised

    if skip:
        raise Failure(f"{why.message} The command was not run.", why.exit_code)
    _say(f"{why.message} Running the command with no supervision.")
    try:
        unsupervised(command)
    except NotStarted as error:
        raise Failure(str(error), error.exit_code) from None


def _say(line: str) -> None:
    with suppress(OSError):  # a full log must not keep the command from running
        click.echo(f"requal: {printable(line)}", err=True)


COMMANDS = [run]
