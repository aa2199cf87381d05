"""Stale work that runs again by itself, on the access that stands behind it, as often as its creator said."""

from requal.contract import limits
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.rules.moves import MOVES
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK_OR_SKIP
from requal.store.queries import tasks as store
from requal.store.tables.tasks import TaskRow


async def sweep(work: Work, task_ids: list[str]) -> None:
    """To hold a task is enough: `start` is among the consequences of every transaction."""
    await work.db.by_id(TaskRow, task_ids, LOCK_OR_SKIP)


async def start(work: Work) -> list[TaskRow]:
    """Of all the tasks that are held, since a rerun may have waited for an operation, a key or a limit."""
    due = [task for task in work.db.held(TaskRow) if task.stale and _is_due(task)]
    for task in due:
        if task.reruns >= task.max_reruns:
            _note_spent(work, task)
    allowed = [task for task in due if task.reruns < task.max_reruns]
    if keys := [task.continuity_key for task in allowed if task.continuity_key]:
        await work.flush()
        holders = await store.key_holders(work.db, keys)
        allowed = [
            t for t in allowed if not t.continuity_key or holders.setdefault(t.continuity_key, t.id) == t.id
        ]
    for task in allowed:
        task.reruns += 1
        data = {"access_id": task.access_id, "release_id": task.release_id, "reruns": task.reruns}
        lifecycle.return_to_inbox(work, task, "rerun", "creation", task.access_id)
        lifecycle.record(work, task, SERVICE, "task.rerun", data)
    if due:  # a failure on a report that no longer holds, such as QA's after its rejection, needs nobody
        ids = {task.id for task in due}
        work.symptoms[:] = [s for s in work.symptoms if s.kind != "failure" or s.task_id not in ids]
    return allowed


def _is_due(task: TaskRow) -> bool:
    if not (task.reruns_when_stale and task.release_id):
        return False
    return task.state in MOVES["rerun"][0] and not task.unsettled


def _note_spent(work: Work, task: TaskRow) -> None:
    # A judge has nothing to run on until the report is made again, and the last rejection has its incident.
    if task.reruns_noted or (task.judges and task.unmet):
        return
    task.reruns_noted = True
    work.db.save(task)
    more = min(max(2 * task.max_reruns, 3), limits.RERUNS)
    title = (
        f"Task {task.id!r} is stale, and has had its max_reruns ({task.max_reruns}). "
        f"To allow more: requal tasks raise {task.id} --max-reruns {more}"
    )
    work.symptoms.append(
        Symptom("stale_result", "warning", f"reruns {task.uid}", title, task.id, task.attempt_id)
    )
