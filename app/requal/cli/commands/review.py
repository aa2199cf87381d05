"""`requal review`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from requal.cli.errors import Exit, Failure
from requal.cli.options import connected
from requal.cli.text import relative

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.reports import Report


@click.command()
@click.argument("task")
@click.option("--accept", is_flag=True, help="Accept the report.")
@click.option("--reject", is_flag=True, help="Send the task back.")
@click.option("--comment", metavar="TEXT", help="The next attempt reads it.")
@click.option("--report", "report_id", metavar="ID", help="The one that you read. Any later one is refused.")
@connected
def review(
    client: Client,
    out: Output,
    task: str,
    accept: bool,
    reject: bool,
    comment: str | None,
    report_id: str | None,
) -> None:
    """Read a task's report, or accept or reject it."""
    if (accept and reject) or (comment is not None and not (accept or reject)):
        raise click.UsageError("Give one of --accept and --reject.")
    current = client.tasks.get(task)
    if (report_id := current.report_id if report_id is None else report_id) is None:
        raise Failure(f"{task} has no current report: it is {current.state}.", Exit.CONFLICT)
    if accept or reject:
        answer = client.tasks.review(task, report_id, "accept" if accept else "reject", comment=comment)
        out.show(answer, f"{answer.decision.capitalize()}ed the report {report_id} of {task}.")
        return
    out.show(client.reports.get(report_id), _render)
    if current.state == "review" and report_id == current.report_id and not out.as_json:
        words = ["review", task, "--report", report_id]
        out.next_steps(
            [
                ("Accept it:", [*words, "--accept"]),
                ("Or send it back, with a --comment:", [*words, "--reject"]),
            ]
        )


def _render(out: Output, report: Report) -> None:
    out.line(f"Report {report.id}", "bold")
    out.fields(
        {
            "Task": f"{report.task_id}, attempt {report.attempt}, revision {report.revision}",
            "Outcome": out.verdict(report.outcome),
            "Exit code": report.exit_code,
            "Reported": f"by {report.reported_by}, {relative(report.created_at)}",
        }
    )
    if report.summary:
        out.heading("Summary")
        out.quotation(report.summary)
    if report.error:
        out.heading(f"Error ({report.error.kind})")
        out.quotation(report.error.message)
    if report.output is not None:
        out.heading("Output")
        out.document(report.output)


COMMANDS = [review]
