"""Stop is a command, in two phases: `stopping` commits first, and only evidence makes it `stopped`.

It reaches all of a task's descendants in the same transaction. Each confirms for itself.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from requal.contract import limits
from requal.contract.errors import Refused, not_found, refusal
from requal.contract.states import Confirmation
from requal.contract.stops import Stop, StopCheck, StopConfirmation, StopRequest
from requal.contract.tasks import Task, TaskHeader
from requal.rules import decisions, liveness
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.services.attempts import attempts, fencing, interruptions
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Item, Work, answer_each
from requal.services.tasks import lifecycle, propagation, views
from requal.store.database.session import LOCK, LOCK_OR_SKIP
from requal.store.queries import trees
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.tasks import TaskRow


async def stop(work: Work, items: Sequence[Item[StopRequest]]) -> list[Task | Refused]:
    return await views.each_task(work, await _stop_each(work, items))


async def stop_many(work: Work, items: Sequence[Item[StopRequest]]) -> list[TaskHeader | Refused]:
    return await views.each_header(work, await _stop_each(work, items))


async def _stop_each(work: Work, items: Sequence[Item[StopRequest]]) -> list[TaskRow | Refused]:
    tasks = await trees.lock_with_descendants(work.db, [item.id for item in items])
    latest = await fencing.lock_latest(work, tasks.values())
    children: defaultdict[str | None, list[TaskRow]] = defaultdict(list)
    for row in tasks.values():
        children[row.parent].append(row)

    def stop_one(item: Item[StopRequest]) -> TaskRow:
        item.caller.require("approver" if item.body.force else "coordinator")
        if (task := tasks.get(item.id)) is None:
            raise not_found("task", item.id)
        if task.stop and not (item.body.force and task.state == "stopping"):
            _keep_note(work, task, task.stop, item.caller.name, item.body.reason)
        if task.state != "stopped":
            _stop(work, task, latest.get(task.id), item.caller.name, item.body)
            for below in _descendants(task, children):
                if below.state == "done":
                    _keep_done(work, below, item.caller.name, task.id)
                elif below.state != "stopped":
                    _stop(work, below, latest.get(below.id), item.caller.name, item.body, ancestor=task.id)
        return task

    results = answer_each(items, stop_one)
    if any(task.children for task in tasks.values()):
        await propagation.propagate(work)  # for the answer to say whether a parent has stopped
    return results


async def confirm(work: Work, caller: Caller, attempt_id: str, said: StopConfirmation) -> Task:
    """Also from an attempt that the service has ended: its worker is the one who knows."""
    task, attempt = held = await fencing.lock_own(work, caller, attempt_id)
    ending = liveness.ending(attempt, work.now)
    is_asked = attempt.over_budget or ending not in (None, "reported", "yielded")
    if task.stop is None and (not is_asked or said.failed):
        raise refusal("illegal_move", f"Nobody is stopping task {task.id!r}. Report or yield instead.")
    if ending and attempt.ending is None:  # the worker has heard before the sweep
        interruptions.interrupt(work, held, ending)
    elif ending is None and task.stop is None:
        attempts.end_over_budget(work, held, attempt.claimant, confirmed=True)
    if task.stop and said.failed and not attempt.confirmed:
        _note_failure(work, task, task.stop, attempt, said.error or "The worker gave no reason.")
    elif not attempt.confirmed:
        _note_confirmation(work, task, attempt)
    work.saw(attempt.claimant, attempt.node, attempt.queue)
    return await views.task(work, task)


async def check(work: Work, caller: Caller, task_id: str, given: StopCheck) -> Task:
    """A forced stop stays unconfirmed, but needs nobody once a person has seen that the work has ended."""
    caller.require("approver")
    task = await work.db.require(TaskRow, task_id, LOCK)
    if task.stop is None or task.stop.confirmation != "forced":
        raise refusal("illegal_move", f"Task {task.id!r} is {task.state}, and has no forced stop to check.")
    if task.stop.checked_by:
        raise decisions.already(
            f"The stop of {task.id!r}", "checked", task.stop.checked_by, task.stop.checked_at
        )
    _note_check(work, task, task.stop, caller.name, given.reason)
    return await views.task(work, task)


async def sweep_overdue(work: Work, task_ids: list[str]) -> None:
    """An overdue stop opens an incident, and never completes by itself."""
    for task in (await work.db.by_id(TaskRow, task_ids, LOCK_OR_SKIP)).values():
        if task.stop_due_at is not None and task.stop_due_at <= work.now:
            lifecycle.record(work, task, SERVICE, "task.stop_overdue", {"attempt_id": task.attempt_id})
            _escalate(work, task)


def _stop(
    work: Work, task: TaskRow, attempt: AttemptRow | None, actor: str, given: StopRequest, **cause: str
) -> None:
    stop = task.stop
    if stop is None or (stop.failure and not (given.force or stop.confirmation)):
        stop = _request(work, task, actor, given.reason, cause)
    if stop.confirmation:  # it waits only for its descendants
        return
    if attempt is None or attempt.confirmed:
        _end(work, task, stop, actor, "no_worker")
    elif given.force:
        if attempt.ending is None:
            lifecycle.cut_short(work, task, attempt, actor, "stopped")
        stop.forced_by, stop.forced_reason = actor, given.reason
        _end(work, task, stop, actor, "forced")


def _descendants(task: TaskRow, children: Mapping[str | None, list[TaskRow]]) -> Iterator[TaskRow]:
    for child in children.get(task.id, ()):
        yield child
        yield from _descendants(child, children)


def _keep_done(work: Work, task: TaskRow, actor: str, ancestor: str) -> None:
    """Its result stands, but neither a rerun nor a grant brings it back."""
    if not task.ancestor_stopped:
        task.ancestor_stopped = True
        work.moved[task.id] = task
        lifecycle.record(work, task, actor, "task.ancestor_stopped", {"ancestor": ancestor})


def _keep_note(work: Work, task: TaskRow, stop: Stop, actor: str, reason: str | None) -> None:
    """A second stop is never refused. The stop names whoever was first, and the ledger keeps both notes."""
    if decisions.would_lose_note(stop.requested_by, stop.reason, actor, reason):
        lifecycle.record(work, task, actor, "task.noted", {}, reason=reason)


def _request(work: Work, task: TaskRow, actor: str, reason: str | None, cause: dict[str, str]) -> Stop:
    if task.state != "stopping":
        lifecycle.move(work, task, "stop")
    if task.acceptance == "pending":
        task.acceptance = "none"
    task.until_operation = task.until_question = None
    task.stop_due_at = work.after(task.lease_seconds + limits.WIND_DOWN_SECONDS)
    task.stop = Stop(requested_by=actor, requested_at=work.now, reason=reason, due_at=task.stop_due_at)
    lifecycle.record(
        work, task, actor, "task.stopping", {"attempt_id": task.attempt_id, **cause}, reason=reason
    )
    return task.stop


def _end(work: Work, task: TaskRow, stop: Stop, actor: str, confirmation: Confirmation) -> None:
    stop.confirmation, task.stop_due_at = confirmation, None
    work.db.save(task)
    lifecycle.end_stop_if_clear(work, task, actor)


def _note_confirmation(work: Work, task: TaskRow, attempt: AttemptRow) -> None:
    if attempt.ending is None:
        lifecycle.cut_short(work, task, attempt, attempt.claimant, "stopped")
    attempt.confirmed = True
    work.db.save(attempt)
    lifecycle.record(work, task, attempt.claimant, "attempt.confirmed", {"attempt_id": attempt.id})
    if attempt.id != task.attempt_id:  # an earlier attempt speaks only for itself
        return
    task.ending_due_at, task.ready_at = None, task.not_before or work.now
    if task.stop and task.state == "stopping":
        _end(work, task, task.stop, attempt.claimant, "worker")
    elif task.stop and task.stop.is_unchecked:
        _note_check(work, task, task.stop, attempt.claimant, "Its worker said that the work had ended.")


def _note_check(work: Work, task: TaskRow, stop: Stop, actor: str, reason: str) -> None:
    stop.checked_by, stop.checked_at, stop.checked_reason = actor, work.now, reason
    lifecycle.record(work, task, actor, "task.stop_checked", {}, reason=reason)


def _note_failure(work: Work, task: TaskRow, stop: Stop, attempt: AttemptRow, error: str) -> None:
    if stop.failure != error:
        stop.failure = error
        lifecycle.record(
            work, task, attempt.claimant, "task.stop_failed", {"attempt_id": attempt.id}, error=error
        )
        _escalate(work, task)


def _escalate(work: Work, task: TaskRow) -> None:
    task.stop_due_at = None
    title = f"A stop in queue {task.queue} is not confirmed, so the work may still be running"
    work.symptoms.append(Symptom("overdue_stop", "critical", task.queue, title, task.id, task.attempt_id))
