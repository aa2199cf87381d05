"""Trees of tasks. Their locks are taken from the leaves up, which is the way that a child's end travels."""

from collections.abc import Iterable

from requal.contract.states import TaskState
from requal.store.database.session import LOCK, Session
from requal.store.tables.tasks import FORCED_UNCHECKED, TaskRow


def lock_name(task: TaskRow) -> str:
    """Taken before any task's lock, to add to a tree or to stop a part of it."""
    return f"tree/{task.root or task.id}"


async def lock_with_descendants(db: Session, task_ids: Iterable[str]) -> dict[str, TaskRow]:
    """The deepest first. No child can be added to any of them until the commit."""
    ids = list(task_ids)
    sql = """SELECT * FROM tasks WHERE workspace = $1 AND id = ANY($2)
             AND (delegation IS NOT NULL OR children > 0 OR parent IS NOT NULL)"""
    if in_trees := await db.rows(TaskRow, sql, ids):
        await db.lock_names(*map(lock_name, in_trees))
    rows = await db.rows(
        TaskRow,
        f"""SELECT * FROM tasks WHERE workspace = $1 AND id = ANY(ARRAY(
                WITH RECURSIVE reached (id) AS (
                    SELECT unnest($2::text[]) COLLATE "C"
                    UNION
                    SELECT child.id FROM reached, LATERAL (
                        SELECT id FROM tasks WHERE workspace = $1 AND parent = reached.id OFFSET 0) child
                ) SELECT id FROM reached))
            ORDER BY depth DESC, id {LOCK}""",
        ids,
        locked=True,
    )
    return {row.id: row for row in rows}


async def lock_lineage(db: Session, task: TaskRow) -> list[TaskRow]:
    """The task, which the caller has locked, then its parent, and so on to the top."""
    lineage = [task]
    while parent := lineage[-1].parent:
        lineage.append(await db.require(TaskRow, parent, LOCK))
    return lineage


async def forced_below(db: Session, task_ids: list[str]) -> list[tuple[str, str]]:
    """Each of these tasks, beside the attempt of each descendant whose stop was forced and is unchecked."""
    sql = f"""WITH RECURSIVE below (top, id, forced) AS (
                 SELECT id COLLATE "C", id COLLATE "C", NULL::text COLLATE "C"
                 FROM unnest($2::text[]) AS id GROUP BY id
                 UNION ALL
                 SELECT top, child.* FROM below, LATERAL (
                     SELECT id, CASE WHEN {FORCED_UNCHECKED} THEN attempt_id COLLATE "C" END
                     FROM tasks WHERE workspace = $1 AND parent = below.id OFFSET 0) child
             ) SELECT top, forced FROM below WHERE forced IS NOT NULL ORDER BY forced"""
    return await db.records(sql, task_ids) if task_ids else []


async def outline(db: Session, task_id: str) -> list[tuple[str, TaskState]]:
    """Its descendants' ids and states, each after its parent, and siblings in the order of their creation."""
    sql = """WITH RECURSIVE below (id, state, children, path) AS (
                 SELECT id, state, children, ARRAY[uid] FROM tasks WHERE workspace = $1 AND parent = $2
                 UNION ALL
                 SELECT child.id, child.state, child.children, path || child.uid FROM below, LATERAL (
                     SELECT id, state, children, uid FROM tasks
                     WHERE workspace = $1 AND parent = below.id OFFSET 0) child
                 WHERE below.children > 0
             ) SELECT id, state FROM below ORDER BY path"""
    return await db.records(sql, task_id)


async def awaited_children(db: Session, parent_ids: list[str]) -> list[TaskRow]:
    return await _children(db, parent_ids, "EXISTS")


async def unawaited_children(db: Session, parent_id: str) -> list[TaskRow]:
    return await _children(db, [parent_id], "NOT EXISTS")


async def _children(db: Session, parent_ids: list[str], edge_test: str) -> list[TaskRow]:
    sql = f"""SELECT * FROM tasks t WHERE workspace = $1 AND parent = ANY($2) AND {edge_test} (
                  SELECT FROM prerequisites WHERE (upstream_id, workspace) = (t.id, $1) AND child OFFSET 0)
              ORDER BY uid"""
    return await db.rows(TaskRow, sql, parent_ids) if parent_ids else []
