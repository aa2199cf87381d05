"""Accepting or rejecting one report."""

from collections.abc import Sequence

from requal.contract import limits
from requal.contract.errors import Refused, not_found, refusal
from requal.contract.reports import Review, ReviewRequest
from requal.rules import decisions, moves
from requal.rules.incidents import Symptom
from requal.services.attempts.judges import Judges
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Item, Work, answer_each
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.reports import ReviewRow
from requal.store.tables.tasks import TaskRow

# For the verdict of a task that judges, the authority on which it rests.
_Judge = dict[str, str] | None


async def review(work: Work, items: Sequence[Item[ReviewRequest]]) -> list[Review | Refused]:
    allowed = [item.id for item in items if item.caller.attempt_id or item.caller.may("reviewer")]
    tasks = await work.db.by_id(TaskRow, allowed, LOCK)
    judges = await Judges.lock(work, [item.caller for item in items])
    attempts = await work.db.by_id(
        AttemptRow, [task.attempt_id for task in tasks.values() if task.attempt_id]
    )
    reviewed = [task.review_id for task in tasks.values() if task.review_id]
    latest = {row.task_id: row for row in (await work.db.by_id(ReviewRow, reviewed)).values()}
    reporters = {attempt.task_id: attempt.claimant for attempt in attempts.values()}

    def judge(item: Item[ReviewRequest]) -> Review:
        caller, given, first = item.caller, item.body, latest.get(item.id)
        if (by_task := judges.authorise(caller, item.id, given) if caller.attempt_id else None) is None:
            caller.require("reviewer")
        if (task := tasks.get(item.id)) is None:
            raise not_found("task", item.id)
        if by_task and first and (first.report_id, first.decision) == (given.report_id, given.decision):
            return Review.model_validate(first)  # a judge that was recovered has come to the same verdict
        _check_reviewable(caller, task, reporters.get(task.id), first, given)
        if by_task:
            judges.require_current(caller)
        latest[task.id] = _file(work, caller, task, given, by_task)
        return Review.model_validate(latest[task.id])

    return answer_each(items, judge)


def has_rework_left(task: TaskRow) -> bool:
    return task.rejections < task.max_rework and not task.external


def _file(work: Work, caller: Caller, task: TaskRow, given: ReviewRequest, judge: _Judge) -> ReviewRow:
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
        _accept(work, task, row, judge)
    else:
        _reject(work, task, row, judge)
    return row


def _check_reviewable(
    caller: Caller, task: TaskRow, reporter: str | None, first: ReviewRow | None, given: ReviewRequest
) -> None:
    if first and first.report_id == given.report_id and task.state not in moves.STOP_STATES:
        code = "illegal_move" if task.report_id == given.report_id else "report_superseded"
        signed = decisions.signed(first.reviewer, first.created_at)
        raise refusal(code, f"That report of {task.id!r} was already {first.decision}ed{signed}.")
    if task.report_id != given.report_id:
        current = f"its current one is {task.report_id}" if task.report_id else "it has no current one"
        raise refusal("report_superseded", f"That is not the report to review for {task.id!r}: {current}.")
    if reporter == caller.name:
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
    if task.open_children:
        raise refusal(
            "children_open", f"Task {task.id!r} has children that have not ended. Wait, or stop them."
        )


def _accept(work: Work, task: TaskRow, row: ReviewRow, judge: _Judge) -> None:
    lifecycle.move(work, task, "accept")
    task.acceptance = "accepted"
    _record(work, task, row, "task.accepted", judge)
    task.proof_seq, task.proof_hash = task.seq, task.hash


def _reject(work: Work, task: TaskRow, row: ReviewRow, judge: _Judge) -> None:
    is_reworked = has_rework_left(task)
    task.rejections += 1
    if is_reworked:
        lifecycle.return_to_inbox(work, task, "reject", "review", row.id)
    else:
        lifecycle.move(work, task, "reject_finally")
        task.acceptance = "rejected"
        work.symptoms.append(_no_rework_left(task, is_judged=judge is not None))
    _record(work, task, row, "task.rejected", judge)


def _no_rework_left(task: TaskRow, *, is_judged: bool) -> Symptom:
    cause, title = f"{task.queue} rejected", f"Rejected in queue {task.queue}, with no rework left"
    if is_judged:  # no person has seen it, so it says what to do
        more = min(max(2 * task.max_rework, task.rejections), limits.REWORK)
        cause, title = (
            f"{task.uid} rejected",
            (
                f"Task {task.id!r} was rejected, and has had its max_rework ({task.max_rework}). "
                f"To allow more: requal tasks raise {task.id} --max-rework {more}"
            ),
        )
    return Symptom("failure", "warning", cause, title, task.id, task.attempt_id)


def _record(work: Work, task: TaskRow, row: ReviewRow, kind: str, judge: _Judge) -> None:
    task.review_id = row.id
    data = {"review_id": row.id, "report_id": row.report_id, "attempt": task.attempt}
    lifecycle.record(
        work, task, row.reviewer, kind, data | ({"judge": judge} if judge else {}), comment=row.comment
    )
