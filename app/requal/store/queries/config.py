"""All of a workspace's settings that an admin declares."""

from requal.store.database.session import Session
from requal.store.tables.principals import AccessRow
from requal.store.tables.schedules import ScheduleRow
from requal.store.tables.secrets import SecretRow
from requal.store.tables.targets import TargetRow


async def targets(db: Session) -> list[TargetRow]:
    return await db.rows(TargetRow, "SELECT * FROM targets WHERE workspace = $1 ORDER BY name")


async def secrets(db: Session) -> list[SecretRow]:
    return await db.rows(SecretRow, "SELECT * FROM secrets WHERE workspace = $1 ORDER BY name")


async def schedules(db: Session) -> list[ScheduleRow]:
    """Not those that workers have declared for themselves."""
    sql = "SELECT * FROM schedules WHERE workspace = $1 AND NOT removed AND NOT declared ORDER BY name"
    return await db.rows(ScheduleRow, sql)


async def access(db: Session) -> list[AccessRow]:
    """Not that of people who sign on, which follows their groups."""
    return await db.rows(
        AccessRow,
        """SELECT a.* FROM access a JOIN principals p ON p.name = a.principal
           WHERE a.workspace = $1 AND a.revoked_at IS NULL AND p.subject IS NULL ORDER BY a.principal""",
    )
