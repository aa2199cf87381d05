from collections.abc import Iterable

from requal.store.database.session import Session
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
