from datetime import datetime

from requal.contract.states import SlotState
from requal.store.database.session import Found, Lock, Paging, Session
from requal.store.tables.schedules import ScheduleRow, SlotRow
from requal.store.tables.tasks import OPEN_RUN


async def page(db: Session, paging: Paging) -> Found[ScheduleRow]:
    return await db.page(ScheduleRow, paging, {"NOT removed": True}, order="name", newest_first=False)


async def by_name(db: Session, names: list[str], lock: Lock = "") -> dict[str, ScheduleRow]:
    """Removed ones too."""
    sql = f"SELECT * FROM schedules WHERE workspace = $1 AND name = ANY($2) ORDER BY name {lock}"
    return {row.name: row for row in await db.rows(ScheduleRow, sql, names, locked=bool(lock))}


async def counts(db: Session, declarer: str) -> tuple[int, int]:
    """How many there are, and how many of them this worker has declared."""
    ((total, declared),) = await db.records(
        """SELECT count(*), count(*) FILTER (WHERE declared AND set_by = $2)
           FROM schedules WHERE workspace = $1 AND NOT removed""",
        declarer,
    )
    return total, declared


async def delivering_to(db: Session, channel: str) -> str | None:
    name: str | None = await db.value(
        """SELECT min(name) FROM schedules
           WHERE workspace = $1 AND NOT removed AND delivery ->> 'channel' = $2""",
        channel,
    )
    return name


async def run_in_the_way(db: Session, schedule: ScheduleRow, now: datetime) -> str | None:
    """A run that is still going. One whose lease has lapsed is not, even before the sweep has found it.

    The latest run also counts while the service has ended it, and its worker has yet to confirm that.
    """
    task_id: str | None = await db.value(
        f"""SELECT id FROM tasks t WHERE workspace = $1 AND schedule = $2 AND {OPEN_RUN} AND CASE state
                WHEN 'inbox' THEN $3
                WHEN 'active' THEN (SELECT lease_expires_at > $4 FROM attempts WHERE id = t.attempt_id)
                ELSE true END
            UNION ALL
            SELECT id FROM (SELECT id, ending_due_at FROM tasks WHERE workspace = $1 AND schedule = $2
                            ORDER BY uid DESC LIMIT 1) latest WHERE ending_due_at > $4
            LIMIT 1""",
        schedule.name,
        schedule.kind == "create",  # an outside cron starts its own run, and claims none that waits
        now,
    )
    return task_id


async def slots(
    db: Session, name: str, states: list[SlotState], before: datetime | None, most: int
) -> list[SlotRow]:
    return await db.rows(
        SlotRow,
        """SELECT * FROM slots WHERE workspace = $1 AND schedule = $2
           AND ($3::text[] = '{}' OR state = ANY($3)) AND due_at < coalesce($4::timestamptz, 'infinity')
           ORDER BY due_at DESC LIMIT $5""",
        name,
        states,
        before,
        most,
    )
