"""`requal status`: the facts about a task side by side, and what to do next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from requal.cli.errors import Exit, leave
from requal.cli.options import connected
from requal.cli.text import counted, joined, relative, shortened
from requal.contract._states import state_text

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.facts import Dependencies, PrerequisiteStatus, Status
    from requal.contract.stops import Stop

_ROWS_SHOWN = 20


@click.command()
@click.argument("task")
@click.option("--check", is_flag=True, help="Exit 1 if the task needs attention.")
@connected
def status(client: Client, out: Output, task: str, check: bool) -> None:
    """Show the facts about a task, and what to do next."""
    answer = client.tasks.status(task)
    out.show(answer, _render)
    if check and answer.attention:
        leave(Exit.NOT_GOOD)


def _render(out: Output, status: Status) -> None:
    from requal.cli.advice import next_steps

    out.line(f"{status.id}: {status.title}", "bold")
    attempt = f"attempt {status.attempt}" if status.attempt else "never dispatched"
    out.line(joined(state_text(status), attempt, f"revision {status.revision}"))
    if status.attention:
        out.line(f"Needs attention: {joined(*status.attention_reasons)}", "bold red")
    out.line()
    out.table(("Fact", "Verdict", "Evidence"), [(f, out.verdict(v), e) for f, v, e in _facts(status)])
    _usage(out, status)
    if status.error:
        out.heading(f"Error ({status.error.kind})")
        out.quotation(shortened(status.error.message, 2_000))
    if status.stop:
        out.heading("Stop")
        show_stop(out, status.stop)
    _prerequisites(out, status.dependencies)
    if (status.blockers and status.state not in ("active", "done", "stopped")) or len(status.blockers) > 1:
        out.heading("Blockers")
        rows = [(blocker.code, blocker.cleared_by, blocker.detail) for blocker in status.blockers]
        _some_rows(out, ("Code", "Cleared by", "Detail"), rows)
    out.next_steps(next_steps(status))


def _facts(status: Status) -> list[tuple[str, str, str]]:
    eligibility, prerequisites = status.eligibility, status.dependencies.prerequisites
    authority = f"Its authority is {eligibility.authority.kind} {eligibility.authority.id}."
    met = sum(prerequisite.verdict == "satisfied" for prerequisite in prerequisites)
    dependencies = f"{met} of {counted(len(prerequisites), 'prerequisite')} met."
    facts: list[tuple[str, str, str]] = [
        ("Liveness", status.liveness.verdict, _liveness(status)),
        (
            "Eligibility",
            eligibility.verdict,
            joined(*(b.detail for b in eligibility.blockers), by=" ") or authority,
        ),
        (
            "Dependencies",
            status.dependencies.verdict,
            dependencies if prerequisites else "It has no prerequisites.",
        ),
        ("Delivery", status.delivery.verdict, status.delivery.detail),
        ("Acceptance", status.acceptance.verdict, status.acceptance.detail),
    ]
    if status.outcome:
        facts.append(("Outcome", status.outcome, f"Of attempt {status.attempt}."))
    return facts


def _usage(out: Output, status: Status) -> None:
    from requal.contract._usage import budget_text, usage_text

    figures = {
        "Its attempts": usage_text(status.usage),
        "With its descendants": usage_text(status.tree_usage) if status.tree_usage != status.usage else None,
        "Budget": budget_text(status.budget),
    }
    if any(figures.values()):
        out.heading("Usage")
        out.fields(figures)


def _liveness(status: Status) -> str:
    live = status.liveness
    if status.state not in ("active", "stopping") and live.verdict != "lost":
        return live.detail
    evidence = joined(
        joined(live.claimant, live.node, by=" on "),
        live.heartbeat_at and f"heartbeat {relative(live.heartbeat_at, status.as_of)}",
        live.progress_at and f"progress {relative(live.progress_at, status.as_of)}",
    )
    return joined(live.detail, evidence and f"({evidence})", by=" ")


def _prerequisites(out: Output, dependencies: Dependencies) -> None:
    if not dependencies.prerequisites:
        return
    out.heading("Prerequisites")
    unmet_first = sorted(dependencies.prerequisites, key=lambda edge: edge.verdict == "satisfied")
    rows = [(edge.task, edge.condition, out.verdict(edge.verdict), _evidence(edge)) for edge in unmet_first]
    _some_rows(out, ("Task", "Condition", "Verdict", "Evidence"), rows)


def _evidence(edge: PrerequisiteStatus) -> str:
    bound = edge.bound and f"Bound to {edge.bound.report_id}, of attempt {edge.bound.attempt}."
    return joined(edge.detail, bound, by=" ")


def _some_rows(out: Output, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    out.table(headers, rows[:_ROWS_SHOWN], indent=2)
    if len(rows) > _ROWS_SHOWN:
        out.line(f"  and {len(rows) - _ROWS_SHOWN} more, which --json lists", "dim")


def show_stop(out: Output, stop: Stop) -> None:
    endings = {
        None: f"not yet (due {relative(stop.due_at)})",
        "no_worker": "yes: no worker held it",
        "worker": "yes, by its worker",
        "forced": f"NO: forced by {stop.forced_by} ({stop.forced_reason})",
    }
    if stop.ended_at is None:  # a parent's own work may have ended before its children's
        endings["no_worker"] = endings["worker"] = "not yet: its children are still stopping"
    out.fields(
        {
            "Requested": joined(
                f"by {stop.requested_by}, {relative(stop.requested_at)}", stop.reason, by=": "
            ),
            "Confirmed": endings.get(stop.confirmation, stop.confirmation),
            "Checked": stop.checked_by and f"by {stop.checked_by}: {stop.checked_reason}",
            "Could not stop": stop.failure,
            "Unsettled operations": stop.unsettled_operations,
            "Attempts that may still run": stop.unconfirmed_attempts,
        }
    )


COMMANDS = [status]
