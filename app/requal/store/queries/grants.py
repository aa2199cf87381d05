from collections.abc import Collection
from datetime import datetime

from requal.contract.grants import GrantFilter
from requal.store.database.session import LOCK, Found, Lock, Paging, Session
from requal.store.tables.grants import GrantRow, GrantUsesRow
from requal.store.tables.tasks import TaskRow

_STATE_NOW = (
    "CASE WHEN state = 'effective' AND expires_at <= (SELECT requal_now()) THEN 'expired' ELSE state END"
)


async def page(db: Session, wanted: GrantFilter, paging: Paging) -> Found[GrantRow]:
    filters = {
        f"{_STATE_NOW} = {{}}": wanted.state,
        "grantee = {}": wanted.grantee,
        "incident_id = {}": wanted.incident_id,
        "EXISTS (SELECT FROM json_array_elements(tasks) pin WHERE pin ->> 'task' = {})": wanted.task_id,
        "scope IS NOT NULL": wanted.standing,
        "scope IS NULL": wanted.standing is False,
    }
    return await db.page(GrantRow, paging, filters)


async def standing(db: Session, tasks: Collection[TaskRow], lock: Lock = "") -> list[GrantRow]:
    """The standing grants in effect that cover any of these tasks, oldest first."""
    sql = f"""SELECT * FROM grants
              WHERE workspace = $1 AND state = 'effective' AND expires_at > (SELECT requal_now())
                AND (scope::jsonb -> 'queues' ?| $2 OR scope::jsonb -> 'schedules' ?| $3)
              ORDER BY id {lock}"""
    queues, schedules = {task.queue for task in tasks}, {task.schedule for task in tasks if task.schedule}
    return await db.rows(GrantRow, sql, list(queues), list(schedules), locked=bool(lock)) if tasks else []


async def uses(db: Session, task_ids: Collection[str]) -> dict[tuple[str, str], GrantUsesRow]:
    """By the grant's id and the task's."""
    sql = "SELECT * FROM grant_uses WHERE workspace = $1 AND task_id = ANY($2)"
    return {(row.grant_id, row.task_id): row for row in await db.rows(GrantUsesRow, sql, list(task_ids))}


async def lock_undispatched(db: Session, grant_id: str) -> list[TaskRow]:
    """What a standing grant has recovered, and no worker has yet claimed."""
    sql = f"""SELECT * FROM tasks WHERE workspace = $1 AND state = 'inbox' AND authority_id = $2
              AND id = ANY(ARRAY(SELECT task_id FROM grant_uses WHERE grant_id = $2)) ORDER BY id {LOCK}"""
    return await db.rows(TaskRow, sql, grant_id, locked=True)


async def lock_awaiting(
    db: Session, grant: GrantRow, most: int, since: datetime | None = None
) -> list[TaskRow]:
    """The failed and interrupted tasks for which a standing grant has a use left."""
    sql = f"""SELECT * FROM tasks t
              WHERE workspace = $1 AND state IN ('failed', 'interrupted') AND NOT external
                AND (queue = ANY($2) OR schedule = ANY($3)) AND updated_at >= coalesce($4, updated_at)
                AND NOT EXISTS (SELECT FROM grant_uses
                                WHERE (task_id, workspace, grant_id) = (t.id, $1, $5) AND uses >= $6)
              ORDER BY id LIMIT $7 {LOCK}"""
    names = (grant.scope.queues, grant.scope.schedules) if grant.scope else ([], [])
    return await db.rows(TaskRow, sql, *names, since, grant.id, grant.max_uses_per_task, most, locked=True)


async def troubles(db: Session, task_ids: list[str]) -> list[tuple[str, str, datetime]]:
    """The task, kind and time of each incident that struck a latest attempt of a latest run."""
    sql = """SELECT t.id, i.kind, o.at FROM tasks t
             JOIN occurrences o ON (o.task_id, o.workspace, o.attempt_id) = (t.id, $1, t.attempt_id)
             JOIN incidents i ON i.id = o.incident_id
             WHERE t.workspace = $1 AND t.id = ANY($2) AND i.about IS NULL
               AND NOT EXISTS (SELECT FROM tasks
                               WHERE (schedule, workspace) = (t.schedule, $1) AND uid > t.uid)
             ORDER BY o.at"""
    return await db.records(sql, task_ids) if task_ids else []
