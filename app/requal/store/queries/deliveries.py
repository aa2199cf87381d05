from datetime import datetime

from requal.contract.deliveries import DeliveryFilter
from requal.store.database.session import LOCK_OR_SKIP, Found, Paging, Session
from requal.store.tables.deliveries import NOT_DONE, DeliveryRow

_STATE_NOW = "CASE WHEN receipt_due_at <= (SELECT requal_now()) THEN 'unknown' ELSE state END"


async def lock_due(db: Session, destination: str, now: datetime, most: int) -> list[DeliveryRow]:
    sql = f"""SELECT * FROM deliveries WHERE workspace = $1 AND destination = $2 AND next_try_at <= $3
              ORDER BY next_try_at LIMIT $4 {LOCK_OR_SKIP}"""
    return await db.rows(DeliveryRow, sql, destination, now, most, locked=True)


async def result_of(db: Session, task_id: str, attempt_id: str) -> str | None:
    """The id of the delivery of this attempt's report."""
    found: str | None = await db.value(
        """SELECT id FROM deliveries
           WHERE workspace = $1 AND task_id = $2 AND attempt_id = $3 AND report_id IS NOT NULL""",
        task_id,
        attempt_id,
    )
    return found


async def alerted(db: Session, incident_ids: list[str]) -> dict[tuple[str, str], str]:
    """By incident and channel, the id of the latest alert."""
    sql = """SELECT incident_id, channel, max(id) FROM deliveries
             WHERE workspace = $1 AND incident_id = ANY($2) GROUP BY 1, 2"""
    records = await db.records(sql, incident_ids) if incident_ids else []
    return {(incident_id, channel): latest for incident_id, channel, latest in records}


async def page(db: Session, wanted: DeliveryFilter, paging: Paging) -> Found[DeliveryRow]:
    filters = {
        NOT_DONE: bool(wanted.state) and not {"delivered", "suppressed"} & set(wanted.state),
        f"{_STATE_NOW} = ANY({{}})": wanted.state,
        "kind = {}": wanted.kind,
        "channel = {}": wanted.channel,
        "task_id = {}": wanted.task_id,
        "incident_id = {}": wanted.incident_id,
    }
    return await db.page(DeliveryRow, paging, filters)
