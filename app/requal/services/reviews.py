"""Accepting or rejecting one report."""

from requal.contract.errors import refusal
from requal.contract.reports import Review, ReviewRequest
from requal.rules import moves
from requal.rules.incidents import Symptom
from requal.services import lifecycle
from requal.services.callers import Caller
from requal.services.work import Work
from requal.store.session import LOCK
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.reports import ReviewRow
from requal.store.tables.tasks import TaskRow


async def review(work: Work, caller: Caller, task_id: str, given: ReviewRequest) -> Review:
    caller.require("reviewer")
    task = await work.db.require(TaskRow, task_id, LOCK)
    await _check_reviewable(work, caller, task, given)
    row = ReviewRow.of(
        given,
        id=work.new_id("rev"),
        workspace=work.workspace,
        task_id=task.id,
        reviewer=caller.name,
        created_at=work.now,
    )
    work.db.add(row)
    if given.decision == "accept":
        _accept(work, task, row)
    else:
        _reject(work, task, row)
    return Review.model_validate(row)


async def _check_reviewable(work: Work, caller: Caller, task: TaskRow, given: ReviewRequest) -> None:
    if task.report_id != given.report_id or task.attempt_id is None:
        current = f"its current one is {task.report_id}" if task.report_id else "it has no current one"
        raise refusal("report_superseded", f"That is not the report to review for {task.id!r}: {current}.")
    if (await work.db.require(AttemptRow, task.attempt_id)).claimant == caller.name:
        raise refusal("self_review", f"{caller.name} made this report. Another reviewer must judge it.")
    moves.state_after(given.decision, task.state, task.id)
    if given.decision == "reject":
        return
    if task.stale:
        raise refusal("task_stale", f"Task {task.id!r} is stale. Reject or reopen it, so that it runs again.")
    if task.unsettled:
        raise refusal(
            "operation_unsettled", f"Task {task.id!r} has an unsettled operation. Settle that first."
        )


def _accept(work: Work, task: TaskRow, row: ReviewRow) -> None:
    lifecycle.move(work, task, "accept")
    task.acceptance = "accepted"
    _record(work, task, row, "task.accepted")
    task.proof_seq, task.proof_hash = task.seq, task.hash


def _reject(work: Work, task: TaskRow, row: ReviewRow) -> None:
    task.rejections += 1
    if task.rejections <= task.max_rework:
        lifecycle.return_to_inbox(work, task, "reject", "review", row.id)
    else:
        lifecycle.move(work, task, "reject_finally")
        task.acceptance = "rejected"
        title = f"Rejected in queue {task.queue}, with no rework left"
        work.symptoms.append(
            Symptom("failure", "warning", f"{task.queue} rejected", title, task.id, task.attempt_id)
        )
    _record(work, task, row, "task.rejected")


def _record(work: Work, task: TaskRow, row: ReviewRow, kind: str) -> None:
    task.review_id = row.id
    data = {"review_id": row.id, "report_id": row.report_id, "attempt": task.attempt}
    lifecycle.record(work, task, row.reviewer, kind, data, comment=row.comment)
