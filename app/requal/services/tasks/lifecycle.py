"""The steps that use cases share to move a task and to end an attempt. The caller holds their locks."""

from datetime import datetime, timedelta
from typing import Any

from requal.contract import limits
from requal.contract.states import AuthorityKind, Ending, Outcome
from requal.rules import liveness, moves, retries
from requal.rules.ledger import SERVICE
from requal.rules.moves import Move
from requal.services.runtime.work import Work
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.tasks import PayloadRow, TaskRow


def move(work: Work, task: TaskRow, how: Move) -> None:
    task.state = moves.state_after(how, task.state, task.id)
    work.moved[task.id] = task


def record(work: Work, task: TaskRow, actor: str, kind: str, data: dict[str, Any], **payload: Any) -> None:
    """An event that also says where it left the task."""
    work.record(task, actor, kind, {**data, "state": task.state, "revision": task.revision}, **payload)


def return_to_inbox(
    work: Work, task: TaskRow, how: Move, kind: AuthorityKind, id_: str, not_before: datetime | None = None
) -> None:
    """Supersedes the report, and names the authority for the next dispatch."""
    move(work, task, how)
    task.authority_kind, task.authority_id = kind, id_
    task.authority_revision = task.revision if kind == "grant" else None
    task.release_id = task.report_id = task.review_id = task.proof_seq = task.proof_hash = None
    task.until_operation = task.until_question = None
    task.acceptance = "rejected" if how in ("reject", "rework") else "none"
    if not task.attempt:  # the time that its creator set still stands
        not_before = task.not_before
    task.not_before, task.unclaimed_noted, task.reruns_noted = not_before, False, False
    task.ready_at = max(not_before or work.now, task.ending_due_at or work.now)


def end_attempt(
    work: Work, task: TaskRow, attempt: AttemptRow, ending: Ending, outcome: Outcome | None
) -> None:
    attempt.ended_at, attempt.ending, attempt.waiting_on = work.now, ending, []
    attempt.outcome = task.outcome = outcome
    work.db.save(attempt)
    work.ended.append((task, attempt))


def cut_short(work: Work, task: TaskRow, attempt: AttemptRow, actor: str, ending: Ending) -> None:
    """End an attempt that has not reported. A clock that has already run out is the truer cause."""
    end_attempt(work, task, attempt, liveness.lapse(attempt, work.now) or ending, "unknown")
    if attempt.lease_expires_at > work.now:  # its worker is alive, and has yet to hear
        heard_by = min(attempt.lease_expires_at, work.after(limits.ENDING_NOTICE_SECONDS))
        task.ending_due_at = heard_by + timedelta(seconds=limits.WIND_DOWN_SECONDS)
    if attempt.ending == "lost":
        work.saw(attempt.claimant, attempt.node, attempt.queue, lost_at=attempt.lease_expires_at)
    record(work, task, actor, "attempt.ended", {"attempt_id": attempt.id, "ending": attempt.ending})


def retry_if_allowed(work: Work, task: TaskRow, attempt: AttemptRow) -> bool:
    task.failures += 1
    delay = retries.delay(task.failures, task.max_attempts, task.backoff_seconds)
    if delay is None or task.external:
        return False
    return_to_inbox(work, task, "retry", "retry_policy", attempt.id, work.now + delay if delay else None)
    data = {"attempt_id": attempt.id, "failures": task.failures, "delay_seconds": int(delay.total_seconds())}
    record(work, task, SERVICE, "task.retried", data)
    return True


def waive_if_clear(work: Work, task: TaskRow) -> bool:
    if (
        task.state != "review"
        or task.review != "waived"
        or task.stale
        or task.unsettled
        or task.open_children
    ):
        return False
    move(work, task, "waive")
    task.acceptance = "waived"
    return True


def end_stop_if_clear(work: Work, task: TaskRow, actor: str) -> None:
    """Once its own work is known to have ended, and that of all its descendants."""
    stop = task.stop
    if task.state != "stopping" or stop is None or stop.confirmation is None or task.open_children:
        return
    move(work, task, "end_stop")
    stop.confirmed, stop.ended_at = stop.confirmation != "forced", work.now
    record(work, task, actor, "task.stopped", {"confirmation": stop.confirmation}, reason=stop.forced_reason)


def keep_checkpoint(work: Work, attempt: AttemptRow, checkpoint: Any) -> None:
    if checkpoint is not None:
        work.db.save(
            PayloadRow(workspace=work.workspace, task_id=attempt.task_id, kind="checkpoint", value=checkpoint)
        )
