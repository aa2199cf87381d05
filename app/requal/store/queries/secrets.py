from collections.abc import Collection

from requal.store.database.session import Session
from requal.store.tables.secrets import SecretRow


async def by_name(db: Session, names: Collection[str]) -> dict[str, SecretRow]:
    if not names:
        return {}
    sql = "SELECT * FROM secrets WHERE workspace = $1 AND name = ANY($2)"
    return {row.name: row for row in await db.rows(SecretRow, sql, list(names))}


async def count_others(db: Session, name: str) -> int:
    count: int = await db.value("SELECT count(*) FROM secrets WHERE workspace = $1 AND name <> $2", name)
    return count


async def delete(db: Session, name: str) -> None:
    await db.execute("DELETE FROM secrets WHERE workspace = $1 AND name = $2", name)
