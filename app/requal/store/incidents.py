from requal.contract.states import IncidentKind, IncidentState
from requal.store.session import LOCK, Found, Paging, Session
from requal.store.tables.incidents import IncidentRow, OccurrenceRow


async def page(
    db: Session, states: list[IncidentState], kind: IncidentKind | None, task_id: str | None, paging: Paging
) -> Found[IncidentRow]:
    of_task = "id IN (SELECT incident_id FROM occurrences WHERE workspace = $1 AND task_id = {})"
    return await db.page(
        IncidentRow, paging, {"state = ANY({})": states, "kind = {}": kind, of_task: task_id}
    )


async def lock_open(db: Session, signatures: list[str]) -> dict[str, IncidentRow]:
    """Also keeps others, until the commit, from opening an incident with one of these signatures."""
    await db.lock_names(*(f"incident/{signature}" for signature in signatures))
    sql = f"SELECT * FROM incidents WHERE workspace = $1 AND signature = ANY($2) AND state <> 'closed' {LOCK}"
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
