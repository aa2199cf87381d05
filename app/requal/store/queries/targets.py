from collections.abc import Iterable
from typing import Any

from requal.store.database.session import Session
from requal.store.tables.operations import IS_UNSETTLED
from requal.store.tables.targets import TargetRow


async def by_name(db: Session, names: Iterable[str]) -> dict[str, TargetRow]:
    if not (wanted := list(set(names))):
        return {}
    rows = await db.rows(TargetRow, "SELECT * FROM targets WHERE workspace = $1 AND name = ANY($2)", wanted)
    return {row.name: row for row in rows}


async def find(db: Session, name: str) -> TargetRow | None:
    return (await by_name(db, [name])).get(name)


async def delete(db: Session, name: str) -> None:
    await db.execute("DELETE FROM targets WHERE workspace = $1 AND name = $2", name)


async def latest_sent(db: Session, names: list[str], most: int, before: str | None = None) -> list[Any]:
    """Of each target, the latest operations that have been sent, without their arguments."""
    return await db.records(
        f"""SELECT o.* FROM unnest($2::text[]) AS name, LATERAL (
                SELECT id, uid, task_id, target, action, state, sends FROM operations
                WHERE workspace = $1 AND target = name AND sends -> 0 IS NOT NULL
                  AND {"uid < $4" if before else "$4::text IS NULL"}
                ORDER BY uid DESC LIMIT $3
            ) o ORDER BY uid DESC""",
        names,
        most,
        before,
    )


async def unknown_counts(db: Session) -> dict[str, int]:
    sql = f"""SELECT target, count(*) FROM operations
              WHERE workspace = $1 AND {IS_UNSETTLED} AND state = 'unknown' GROUP BY target"""
    return dict(await db.records(sql))
