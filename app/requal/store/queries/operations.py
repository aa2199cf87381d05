from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from requal.contract.operations import OperationSummary
from requal.contract.states import OperationState
from requal.store.database.pool import Connection
from requal.store.database.session import LOCK, LOCK_OR_SKIP, Found, Paging, Session
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.operations import IS_UNSETTLED, OperationRow
from requal.store.tables.tasks import TaskRow

# A history holds many reasons, and each may be long.
_SUMMARY = ", ".join(
    f"left({name}, 1000) AS {name}" if name.endswith("_reason") else name
    for name in OperationSummary.model_fields
)

# In every workspace. What is `received` may yet be disproved and sent again; a stop never lets that happen.
SENDABLE = """
    SELECT o.workspace, o.id
    FROM operations o JOIN tasks t ON (t.id, t.workspace) = (o.task_id, o.workspace)
    WHERE o.state NOT IN ('succeeded', 'failed', 'denied')
      AND t.state NOT IN ('done', 'stopping', 'stopped')"""


async def page(
    db: Session, task_id: str | None, states: list[OperationState], paging: Paging
) -> Found[OperationRow]:
    filters = {"task_id = {}": task_id, "state = ANY({})": states}
    return await db.page(OperationRow, paging, filters, order="uid")


async def unsettled(db: Session, tasks: list[TaskRow], *, lock: bool = False) -> list[OperationRow]:
    if not (ids := [task.id for task in tasks if task.unsettled]):
        return []
    sql = (
        f"SELECT * FROM operations WHERE workspace = $1 AND task_id = ANY($2) AND {IS_UNSETTLED} ORDER BY uid"
    )
    return await db.rows(OperationRow, f"{sql} {LOCK if lock else ''}", ids, locked=lock)


async def awaited(db: Session, tasks: list[TaskRow]) -> list[OperationRow]:
    """Those that each task's latest attempt was left waiting for."""
    if not (tasks := [task for task in tasks if task.operations]):
        return []
    sql = """SELECT * FROM operations
             WHERE workspace = $1 AND task_id = ANY($2) AND sends -> -1 ->> 'awaited_by' = ANY($3)"""
    return await db.rows(OperationRow, sql, [task.id for task in tasks], [task.attempt_id for task in tasks])


async def awaiting_or_just_approved(db: Session, attempts: list[AttemptRow]) -> list[OperationRow]:
    """Those whose approval these attempts await, and those that got it while they ran and are unsent."""
    if not attempts:
        return []
    sql = """SELECT o.* FROM attempts a JOIN operations o USING (task_id, workspace)
             WHERE workspace = $1 AND a.id = ANY($2) AND (
                 o.id = ANY(a.waiting_on) OR (o.state, o.attempt_id) = ('approved', a.id) AND EXISTS (
                     SELECT FROM decisions d WHERE (d.subject, d.workspace) = ('task/' || o.task_id, $1)
                     AND d.operation_id = o.id AND d.at >= a.started_at))"""
    return await db.rows(OperationRow, sql, [attempt.id for attempt in attempts])


async def lock_approvable(db: Session, tasks: list[TaskRow]) -> list[OperationRow]:
    """Those whose approval, given or asked for, could still lead to a send."""
    if not (ids := [task.id for task in tasks if task.operations]):
        return []
    return await db.rows(
        OperationRow,
        f"""SELECT * FROM operations WHERE workspace = $1 AND task_id = ANY($2)
            AND approval IN ('awaiting_approval', 'approved') AND state NOT IN ('succeeded', 'failed')
            ORDER BY uid {LOCK}""",
        ids,
        locked=True,
    )


async def unsettled_twin(db: Session, operation: OperationRow) -> OperationRow | None:
    sql = f"""SELECT * FROM operations WHERE workspace = $1 AND digest = $2 AND id <> $3 AND {IS_UNSETTLED}
              LIMIT 1"""
    twins = await db.rows(OperationRow, sql, operation.digest, operation.id)
    return twins[0] if twins else None


MAY_TAKE_EFFECT = ("approved", "in_flight", "received", "unknown", "succeeded")


class Identical(NamedTuple):
    id: str
    state: OperationState
    created_at: datetime
    title: str
    """Its task's."""


async def earlier_identical(
    db: Session, operations: list[OperationRow], latest: int
) -> defaultdict[str, list[Identical]]:
    """For each operation's id, newest first. No run of denials hides the last that may have had an effect."""
    earlier = """SELECT id, uid, state, created_at, task_id FROM operations
                 WHERE workspace = $1 AND digest = this.digest AND uid < this.uid"""
    sql = f"""SELECT this.id, o.id, o.state, o.created_at, t.title FROM operations this, LATERAL (
                 ({earlier} ORDER BY uid DESC LIMIT $3)
                 UNION ({earlier} AND state IN {MAY_TAKE_EFFECT} ORDER BY uid DESC LIMIT 1)
             ) o JOIN tasks t ON (t.id, t.workspace) = (o.task_id, $1)
             WHERE this.id = ANY($2) ORDER BY o.uid DESC"""
    found = defaultdict(list)
    for id_, *columns in await db.records(sql, [one.id for one in operations], latest) if operations else []:
        found[id_].append(Identical(*columns))
    return found


async def summaries(
    db: Session, task_ids: list[str], latest: int
) -> defaultdict[str, list[OperationSummary]]:
    by_task: defaultdict[str, list[OperationSummary]] = defaultdict(list)
    sql = f"""SELECT o.* FROM unnest($2::text[]) AS task (id), LATERAL (
                  SELECT uid, {_SUMMARY} FROM operations WHERE workspace = $1 AND task_id = task.id
                  ORDER BY uid DESC LIMIT $3
              ) o ORDER BY uid"""
    for record in await db.records(sql, task_ids, latest) if task_ids else []:
        by_task[record["task_id"]].append(OperationSummary(**record))
    return by_task


async def due_for_lookup(
    connection: Connection, skipped: Collection[tuple[str, str]], per_target: int, most: int
) -> dict[str, list[str]]:
    """Ids by workspace. Targets take turns, and those `skipped` (a workspace and a name) get none."""
    sql = """SELECT workspace, id FROM (
                 SELECT workspace, id, poll_at,
                        row_number() OVER (PARTITION BY workspace, target ORDER BY poll_at) AS turn
                 FROM operations WHERE poll_at <= (SELECT requal_now())
                   AND (workspace, target) NOT IN (SELECT * FROM unnest($1::text[], $2::text[]))
             ) due WHERE turn <= $3 ORDER BY turn, poll_at LIMIT $4"""
    workspaces, names = [pair[0] for pair in skipped], [pair[1] for pair in skipped]
    ids_by_workspace = defaultdict(list)
    for workspace, id_ in await connection.fetch(sql, workspaces, names, per_target, most):
        ids_by_workspace[workspace].append(id_)
    return ids_by_workspace


async def poll_now(db: Session, target: str) -> None:
    """For a target that has just been given a lookup URL or evidence."""
    await db.execute(
        f"""UPDATE operations SET poll_at = requal_now() WHERE id = ANY(ARRAY(
                SELECT id FROM operations WHERE workspace = $1 AND target = $2 AND {IS_UNSETTLED}
                  AND state <> 'in_flight' {LOCK_OR_SKIP}))""",
        target,
    )
