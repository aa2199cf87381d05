from collections.abc import Iterable
from typing import NamedTuple

from requal.contract.states import TaskState
from requal.store.database.session import AND, Lock, Session
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.tasks import TaskRow


class TaskBrief(NamedTuple):
    id: str
    queue: str
    state: TaskState
    stale: bool
    may_have_budget: bool


async def of_tasks(
    db: Session, task_ids: list[str], latest: int, before: int | None = None
) -> list[AttemptRow]:
    """Each task's last few attempts, oldest first."""
    if not task_ids:
        return []
    return await db.rows(
        AttemptRow,
        """SELECT a.* FROM unnest($2::text[]) AS task (id), LATERAL (
               SELECT id FROM releases WHERE workspace = $1 AND task_id = task.id AND attempt < $4
               ORDER BY attempt DESC LIMIT $3
           ) r JOIN attempts a ON a.release_id = r.id ORDER BY a.number""",
        task_ids,
        latest,
        2**31 - 1 if before is None else before,
    )


async def lock_with_tasks(db: Session, ids: list[str], lock: Lock) -> list[tuple[TaskRow, AttemptRow]]:
    """All the tasks first. No attempt of a task that was skipped, or its holder would skip that in turn."""
    # A locked row is read as it is once the lock is had. A full join is never planned as a nested loop.
    pairs = await db.pairs(
        TaskRow,
        AttemptRow,
        f"""WITH t AS MATERIALIZED (
                SELECT * FROM tasks WHERE workspace = $1 AND id = ANY(ARRAY(
                    SELECT task_id FROM attempts WHERE workspace = $1 AND id = ANY($2)))
                ORDER BY id {lock}
            ), a AS MATERIALIZED (
                SELECT * FROM attempts WHERE workspace = $1 AND id = ANY($2)
                  AND task_id = ANY(ARRAY(SELECT id FROM t))
                ORDER BY id {lock}
            )
            SELECT t.*, {AND}, a.* FROM t FULL JOIN a ON a.task_id = t.id ORDER BY a.id""",
        ids,
        locked=True,
    )
    return [(task, attempt) for task, attempt in pairs if attempt]


async def unconfirmed(db: Session, task_ids: list[str]) -> list[tuple[str, str]]:
    """The task and id of each attempt that has ended with no word from its worker."""
    return await db.records(
        """SELECT a.task_id, a.id FROM releases r JOIN attempts a ON a.release_id = r.id
           WHERE r.workspace = $1 AND r.task_id = ANY($2) AND a.ended_at IS NOT NULL AND NOT a.confirmed
           ORDER BY a.number""",
        task_ids,
    )


async def task_briefs(db: Session, task_ids: Iterable[str]) -> dict[str, TaskBrief]:
    """No lock is taken, so a heartbeat never waits for a task."""
    sql = """SELECT id, queue, state, stale, budget IS NOT NULL OR parent IS NOT NULL
             FROM tasks WHERE workspace = $1 AND id = ANY($2)"""
    return {record[0]: TaskBrief(*record) for record in await db.records(sql, list(task_ids))}


async def live_attempts(db: Session, worker: str) -> int:
    count: int = await db.value(
        "SELECT count(*) FROM attempts WHERE workspace = $1 AND ended_at IS NULL AND claimant = $2", worker
    )
    return count
