from datetime import datetime

from requal.contract import limits
from requal.rules.pings import PINGER
from requal.store.database.pool import Connection
from requal.store.database.session import Session
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.tasks import OPEN_RUN


async def schedule_of(connection: Connection, key_hash: str) -> tuple[str, str, str] | None:
    """Its workspace, its name and the access behind it."""
    sql = "SELECT workspace, name, access_id FROM schedules WHERE ping_hash = $1"
    found = await connection.fetchrow(sql, key_hash)
    return (found[0], found[1], found[2]) if found else None


async def live_attempt(db: Session, schedule: str, rid: str | None, now: datetime) -> AttemptRow | None:
    """The latest with this run id. With none, the latest of all, but one that has no id comes first."""
    rows = await db.rows(
        AttemptRow,
        f"""SELECT * FROM attempts
            WHERE id IN (SELECT attempt_id FROM tasks WHERE workspace = $1 AND schedule = $2 AND {OPEN_RUN})
              AND claimant = $3 AND ($4::text IS NULL OR session_id = $4)
              AND ended_at IS NULL AND deadline_at > $5
            ORDER BY session_id IS NULL DESC, id DESC LIMIT 1""",
        schedule,
        PINGER,
        rid,
        now,
    )
    return rows[0] if rows else None


async def latest_attempt(db: Session, schedule: str, rid: str | None) -> AttemptRow | None:
    """Among the schedule's recent runs."""
    rows = await db.rows(
        AttemptRow,
        """SELECT * FROM attempts
           WHERE id IN (SELECT attempt_id FROM tasks WHERE workspace = $1 AND schedule = $2
                        ORDER BY uid DESC LIMIT $5)
             AND claimant = $3 AND ($4::text IS NULL OR session_id = $4)
           ORDER BY id DESC LIMIT 1""",
        schedule,
        PINGER,
        rid,
        limits.HISTORY_ITEMS,
    )
    return rows[0] if rows else None
