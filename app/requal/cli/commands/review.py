"""`requal review`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from requal.cli.errors import Exit, Failure
from requal.cli.options import connected, own_attempt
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
    """Read a task's report, or accept or reject it.

    Under the token of an attempt that judges TASK, that is the report to which the attempt is bound.
    """
    if (accept and reject) or (comment is not None and not (accept or reject)):
        raise click.UsageError("Give one of --accept and --reject.")
    latest, awaits_review = _report_to_review(client, task, needed=report_id is None)
    report_id = latest if report_id is None else report_id
    if accept or reject:
        answer = client.tasks.review(task, report_id, "accept" if accept else "reject", comment=comment)
        out.show(answer, f"{answer.decision.capitalize()}ed the report {report_id} of {task}.")
        return
    out.show(client.reports.get(report_id), _render)
    if awaits_review and report_id == latest and not out.as_json:
        words = ["review", task, "--report", report_id]
        out.next_steps(
            [
                ("Accept it:", [*words, "--accept"]),
                ("Or send it back, with a --comment:", [*words, "--reject"]),
            ]
        )


def _report_to_review(client: Client, task: str, *, needed: bool) -> tuple[str, bool]:
    """Its id, and whether the caller's verdict on it is awaited."""
    if attempt := own_attempt(client):
        if (bound := next((b for b in attempt.read().release.bindings if b.task == task), None)) is None:
            raise Failure(f"This attempt is bound to no report of {task}.")
        return bound.report_id, attempt.read_task().judges == task
    current = client.tasks.get(task)
    if current.report_id is None and needed:
        raise Failure(f"{task} has no current report: it is {current.state}.", Exit.CONFLICT)
    return current.report_id or "", current.state == "review"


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
