"""`requal reviewer`."""

from typing import Any

import click

from requal.cli.errors import Exit, Failure, leave, refusals_as_failures
from requal.cli.options import connection, connection_options
from requal.cli.running import (
    PASSES_COMMAND,
    logging_to_stderr,
    require_program,
    restore_environment,
    timeout_option,
)


@click.command(context_settings=PASSES_COMMAND)
@click.option("-q", "--queue", "queues", multiple=True, metavar="NAME", help="Only this queue's. Repeatable.")
@timeout_option("--timeout", "timeout_seconds", default="15m", help="How long COMMAND may take.")
@timeout_option(
    "--retry", "retry_seconds", default="10m", help="When to ask again about an undecided report."
)
@click.option("--once", is_flag=True, help="Review what waits now, then exit: with 1 if any is undecided.")
@connection_options
@click.argument("command", nargs=-1, required=True)
def reviewer(command: tuple[str, ...], once: bool, **options: Any) -> None:
    """Run COMMAND for each report that awaits review. Its exit code is the verdict.

    0 accepts, 1 rejects, and anything else decides nothing. The end of its output is the comment. It gets
    the `task` and the `report` as JSON on standard input, and no token.

    \b
      requal reviewer --queue builds -- ./check.sh
    """
    from requal import Client
    from requal.worker.children import NotStarted
    from requal.worker.reviewer import Reviewer

    require_program(command[0])
    restore_environment()
    given = connection()
    with (
        refusals_as_failures(),
        logging_to_stderr("INFO"),
        Client(given.get("url"), workspace=given.get("workspace")) as client,
    ):
        me = client.me()
        if not {"reviewer", "admin"} & set(me.roles):
            raise Failure(f"{me.name} may not review: it needs the role reviewer.", Exit.NOT_ALLOWED)
        program = Reviewer(client, me.name, command, **options)
        try:
            if not once:
                click.echo("requal: Waiting for reports.", err=True)
                program.run()
            if program.review_waiting():
                leave(Exit.NOT_GOOD)
        except NotStarted as error:
            raise Failure(str(error)) from None


COMMANDS = [reviewer]
