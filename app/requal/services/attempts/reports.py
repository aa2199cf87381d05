"""A worker's account of its attempt: one, immutable, and never the last word on acceptance."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from requal.contract import limits
from requal.contract.documents import canonical, digest, size_in_bytes
from requal.contract.errors import Refused
from requal.contract.reports import Report, ReportRequest, ReportSummary
from requal.rules import incidents
from requal.rules import reports as rules
from requal.rules.budgets import for_ledger
from requal.rules.incidents import Symptom
from requal.rules.operations import TOOL_CALL_KEY
from requal.services.attempts import attempts, fencing
from requal.services.attempts.fencing import Held
from requal.services.limits import budgets, usage
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Item, Work, answer_each
from requal.services.tasks import lifecycle
from requal.store.queries import reports as store
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.releases import ReleaseRow
from requal.store.tables.reports import ReportRow
from requal.store.tables.tasks import TaskRow


async def report(work: Work, items: Sequence[Item[ReportRequest]]) -> list[ReportSummary | Refused]:
    locked = await fencing.lock(work, [item.id for item in items])
    filed = await store.of_attempts(
        work.db, [id_ for id_, held in locked.items() if held.attempt.closing_digest]
    )
    failing = {locked[a.id].task.id for a in items if a.id in locked and rules.outcome_of(a.body) == "failed"}
    pauses = await attempts.pauses(
        work,
        [held.task for held in locked.values() if _may_yield(held.task)],
        lambda operation: operation.task_id in failing or _has_stopped_a_model(operation),
    )
    at_gateway = await attempts.held_at_gateway(
        work, [held for held in locked.values() if held.task.id in failing and _may_yield(held.task)]
    )
    # As they stood before these reports: a failure that itself spends the last is still a failure.
    spent = await budgets.spent(work, [held.task for held in locked.values() if held.task.id in failing])

    def file(item: Item[ReportRequest]) -> ReportSummary:
        held = fencing.own(locked, item.caller, item.id)
        row = _row(work, held, item.body)
        said = digest(canonical([row.outcome, row.exit_code, _written(row)]))
        if said != held.attempt.closing_digest:  # else it is a repeat, and gets its first answer
            fell = usage.take(work, held.attempt, item.body.usage)
            if refused := fencing.barrier(work, held):
                _keep_as_evidence(work, held, row, said, refused)
                raise refused
            if fell:
                raise fell
            held.attempt.closing_digest = said
            work.db.add(row)
            filed[item.id] = row
            if reached := spent.get(held.task.id):
                budgets.mark_over_budget(work, held.attempt, reached)
            if held.task.id in pauses or held.task.id in at_gateway or _failed_for_its_budget(held, row):
                _wait(work, held, row, pauses.get(held.task.id), at_gateway.get(held.task.id))
            else:
                _file(work, held, row)
                work.reported.append((held.task, row, item.body.suppress))
        return ReportSummary.model_validate(vars(filed[item.id]))

    return answer_each(items, file)


async def get(work: Work, caller: Caller, report_id: str) -> Report:
    row = await work.db.require(ReportRow, report_id)
    if not await _is_bound_by_own_release(work, caller, report_id):
        caller.require_reader(row.task_id)
    return Report.model_validate(row)


async def _is_bound_by_own_release(work: Work, caller: Caller, report_id: str) -> bool:
    if caller.attempt_id is None:
        return False
    attempt = await work.db.require(AttemptRow, caller.attempt_id)
    release = await work.db.require(ReleaseRow, attempt.release_id)
    return any(binding.report_id == report_id for binding in release.bindings)


def _row(work: Work, held: Held, given: ReportRequest) -> ReportRow:
    return ReportRow(
        id=work.new_id("rep"),
        workspace=work.workspace,
        task_id=held.task.id,
        attempt_id=held.attempt.id,
        attempt=held.attempt.number,
        revision=held.task.revision,
        outcome=rules.outcome_of(given),
        exit_code=given.exit_code,
        summary=given.summary,
        error=rules.error_of(given),
        output=given.output,
        output_bytes=0 if given.output is None else size_in_bytes(given.output),
        reported_by=held.attempt.claimant,
        created_at=work.now,
    )


def _written(row: ReportRow) -> dict[str, Any]:
    return {"summary": row.summary, "output": row.output, "error": row.error and row.error.model_dump()}


def _facts(row: ReportRow) -> dict[str, Any]:
    return {
        "attempt_id": row.attempt_id,
        "attempt": row.attempt,
        "outcome": row.outcome,
        "exit_code": row.exit_code,
    }


def _may_yield(task: TaskRow) -> bool:
    return task.yields < task.max_yields and not task.external


def _has_stopped_a_model(operation: OperationRow) -> bool:
    """A model that is told to leave a call to a person ends its turn, which its framework calls a success."""
    return operation.state != "received" and bool(TOOL_CALL_KEY.fullmatch(operation.key))


def _failed_for_its_budget(held: Held, row: ReportRow) -> bool:
    """Work that is told to end, or is refused a send, often ends by failing."""
    return held.attempt.over_budget and row.outcome == "failed" and not held.task.external


def _wait(work: Work, held: Held, row: ReportRow, not_before: datetime | None, until: str | None) -> None:
    """An attempt that gave up waiting for an outcome, an approval or more budget has not failed."""
    data = {"until": until, "abandoned": False, "report_id": row.id, "outcome": row.outcome}
    attempts.end_as_yielded(work, held, row.reported_by, not_before, data, **_written(row))
    held.task.until_operation = until


def _file(work: Work, held: Held, row: ReportRow) -> None:
    task, attempt = held
    work.saw(attempt.claimant, attempt.node, attempt.queue)
    lifecycle.end_attempt(work, task, attempt, "reported", row.outcome)
    attempt.confirmed = True
    task.report_id, task.error = row.id, row.error
    if row.outcome == "succeeded":
        lifecycle.move(work, task, "succeed")
        task.acceptance = "pending"
        lifecycle.waive_if_clear(work, task)
    else:
        lifecycle.move(work, task, "fail")

    data = {**_facts(row), "report_id": row.id, "acceptance": task.acceptance}
    if attempt.usage:
        data["usage"] = for_ledger(attempt.usage)
    lifecycle.record(work, task, row.reported_by, "task.reported", data, **_written(row))
    task.proof_seq, task.proof_hash = task.seq, task.hash
    is_final = row.outcome == "failed" and not lifecycle.retry_if_allowed(work, task, attempt)
    if is_final and task.limited_attempt_id != attempt.id:  # else the limit's incident names it already
        work.symptoms.append(_failure(task, row))


def _keep_as_evidence(work: Work, held: Held, row: ReportRow, said: str, refused: Refused) -> None:
    """A late report counts for nothing, but says what a worker believed that it had done."""
    task, attempt = held
    if said in attempt.late_reports or len(attempt.late_reports) >= limits.LATE_REPORTS_PER_ATTEMPT:
        return
    attempt.late_reports = [*attempt.late_reports, said]
    work.db.save(attempt)
    data = {**_facts(row), "code": refused.code}
    lifecycle.record(work, task, row.reported_by, "task.report_refused", data, **_written(row))


def _failure(task: TaskRow, row: ReportRow) -> Symptom:
    kind, message = (row.error.kind, row.error.message) if row.error else ("", "")
    cause = incidents.failure_cause(task.scope, kind, row.exit_code, message)
    title = f"Failed in {task.scope}: {incidents.gist(message) or 'no error was given'}"
    return Symptom("failure", "warning", cause, title, task.id, row.attempt_id)
