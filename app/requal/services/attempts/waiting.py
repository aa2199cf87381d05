"""Waiting for a person, which is no stall: in a live attempt, or in the inbox after a yield."""

from requal.services.attempts import fencing, heartbeats
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.tasks import TaskRow


def start(work: Work, attempt: AttemptRow, awaited_id: str) -> None:
    if awaited_id not in attempt.waiting_on:
        attempt.waiting_on = [*attempt.waiting_on, awaited_id]
        work.db.save(attempt)


async def end(work: Work, task: TaskRow, awaited_id: str) -> None:
    """The caller records the decision, and so saves the task."""
    work.topics.add(Topics.decisions(work.workspace))
    if awaited_id in (task.until_operation, task.until_question):
        task.until_operation = task.until_question = None
        task.ready_at = work.now
    attempt = (await fencing.lock_latest(work, [task])).get(task.id)
    if attempt and awaited_id in attempt.waiting_on:
        attempt.waiting_on = [id_ for id_ in attempt.waiting_on if id_ != awaited_id]
        heartbeats.restart_stall_clock(work, attempt)
        work.db.save(attempt)
