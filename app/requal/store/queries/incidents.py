from datetime import datetime

from requal.contract.incidents import IncidentFilter
from requal.store.database.session import LOCK, Found, Paging, Session
from requal.store.queries import blocked
from requal.store.queries.usage import STILL_SPENT
from requal.store.tables.incidents import IS_OPEN, IncidentRow, OccurrenceRow
from requal.store.tables.operations import IS_UNSETTLED

_STOP_IS_SURE = "t.stop ->> 'confirmed' = 'true' OR t.stop ->> 'checked_by' IS NOT NULL"
_LATER_RUN = """EXISTS (SELECT FROM tasks r WHERE (r.schedule, r.workspace) = (t.schedule, t.workspace)
                        AND r.uid > t.uid AND {})"""
_WORKS_AGAIN = f"""t.state IN ('review', 'done') OR {_STOP_IS_SURE}
                   OR {_LATER_RUN.format("r.state IN ('review', 'done')")}"""

# Whether the trouble has passed for the occurrence `o`, which struck the task `t`.
_OCCURRENCE_HAS_PASSED = f"""CASE i.kind
    WHEN 'stalled' THEN {_WORKS_AGAIN} OR EXISTS (
        SELECT FROM attempts WHERE id = o.attempt_id AND NOT stall_noted)
    WHEN 'stale_result' THEN NOT t.stale OR t.state = 'stopped' OR t.ancestor_stopped
    WHEN 'overdue_stop' THEN {_STOP_IS_SURE}
    WHEN 'unclaimed' THEN t.state <> 'inbox' OR NOT t.unclaimed_noted
    WHEN 'delegation_limit' THEN (
        SELECT state IN ('done', 'stopped') OR NOT delegation_noted
        FROM tasks WHERE (id, workspace) = (i.about, i.workspace))
    WHEN 'blocked' THEN t.attempt_id IS DISTINCT FROM o.attempt_id OR {blocked.CAUSE} IS NULL
    WHEN 'unknown_operation' THEN NOT EXISTS (
        SELECT FROM operations WHERE id = o.operation_id AND {IS_UNSETTLED})
    WHEN 'undelivered_result' THEN t.delivery_state IN ('delivered', 'suppressed')
        OR {_LATER_RUN.format("r.delivery_state = 'delivered'")}
    ELSE {_WORKS_AGAIN} END"""

# Whether the cause of the incident `i` had passed before the time {now}.
_HAS_PASSED = f"""CASE i.kind
    WHEN 'missed_run' THEN EXISTS (
        SELECT FROM schedules WHERE (name, workspace) = (i.about, i.workspace) AND removed
    ) OR (SELECT created_at >= i.last_seen_at FROM tasks
          WHERE (schedule, workspace) = (i.about, i.workspace) AND created_at < {{now}}
          ORDER BY uid DESC LIMIT 1)
    WHEN 'budget_spent' THEN ({STILL_SPENT}) IS NOT TRUE OR EXISTS (  -- or was raised, and spent again
        SELECT FROM incidents WHERE (workspace, about) = (i.workspace, i.about) AND id > i.id AND {IS_OPEN})
    WHEN 'undelivered_alert' THEN (
        SELECT status = 'working' AND tried_at > i.last_seen_at FROM channels
        WHERE (workspace, name) = (i.workspace, i.about))
    ELSE NOT EXISTS (SELECT FROM grants
                     WHERE id = i.about AND state = 'effective' AND suspended_at IS NOT NULL)
     AND (SELECT o.number FROM occurrences o JOIN tasks t ON (t.id, t.workspace) = (o.task_id, o.workspace)
          WHERE o.incident_id = i.id AND ({_OCCURRENCE_HAS_PASSED}) IS NOT TRUE
          ORDER BY o.number DESC LIMIT 1) IS NULL END"""

MENDABLE = f"""SELECT workspace, id FROM incidents i
               WHERE {IS_OPEN} AND {_HAS_PASSED.format(now="(SELECT requal_now())")}"""


async def page(db: Session, wanted: IncidentFilter, paging: Paging) -> Found[IncidentRow]:
    filters = {
        "state = ANY({})": wanted.state,
        "kind = {}": wanted.kind,
        "id IN (SELECT incident_id FROM occurrences WHERE workspace = $1 AND task_id = {})": wanted.task_id,
        "mended_at IS NOT NULL": wanted.mended,
        "mended_at IS NULL": wanted.mended is False,
    }
    return await db.page(IncidentRow, paging, filters)


async def mendable(db: Session, ids: list[str], now: datetime) -> set[str]:
    """Those of these open incidents whose cause has passed. The caller holds their locks."""
    sql = f"""SELECT id FROM incidents i WHERE workspace = $1 AND id = ANY($2)
              AND {IS_OPEN} AND {_HAS_PASSED.format(now="$3")}"""
    return {id_ for (id_,) in await db.records(sql, ids, now)} if ids else set()


async def lock_open(db: Session, signatures: list[str]) -> dict[str, IncidentRow]:
    """Also keeps others, until the commit, from opening an incident with one of these signatures."""
    await db.lock_names(*(f"incident/{signature}" for signature in signatures))
    sql = f"SELECT * FROM incidents WHERE workspace = $1 AND signature = ANY($2) AND {IS_OPEN} {LOCK}"
    return {row.signature: row for row in await db.rows(IncidentRow, sql, signatures, locked=True)}


async def occurrences(db: Session, incident_id: str, after: int, most: int) -> list[OccurrenceRow]:
    sql = """SELECT * FROM occurrences WHERE workspace = $1 AND incident_id = $2 AND number > $3
             ORDER BY number LIMIT $4"""
    return await db.rows(OccurrenceRow, sql, incident_id, after, most)


async def affected_tasks(db: Session, incident_id: str, most: int) -> dict[str, bool]:
    """Each task of the incident, and whether it is still as the incident found it. Those come first."""
    records = await db.records(
        """SELECT t.id, bool_or(t.attempt_id IS NOT DISTINCT FROM o.attempt_id
                                AND t.state NOT IN ('inbox', 'stopping', 'stopped')
                                AND (t.stale OR t.state NOT IN ('review', 'done'))) AS pending
           FROM occurrences o JOIN tasks t ON (t.id, t.workspace) = (o.task_id, o.workspace)
           WHERE o.workspace = $1 AND o.incident_id = $2
           GROUP BY t.id ORDER BY pending DESC, t.id LIMIT $3""",
        incident_id,
        most,
    )
    return dict(records)
