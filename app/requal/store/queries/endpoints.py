"""Channels and push workers, which are found and removed alike."""

from typing import TypeVar

from requal.store.database.session import Lock, Session
from requal.store.database.writes import table_of
from requal.store.tables.channels import ChannelRow, EndpointRow

E = TypeVar("E", bound=EndpointRow)


async def find(db: Session, row_type: type[E], name: str, lock: Lock = "") -> E | None:
    sql = f"SELECT * FROM {table_of(row_type).name} WHERE workspace = $1 AND name = $2 {lock}"
    rows = await db.rows(row_type, sql, name, locked=bool(lock))
    return rows[0] if rows else None


async def delete(db: Session, row: EndpointRow) -> None:
    await db.execute(f"DELETE FROM {table_of(type(row)).name} WHERE workspace = $1 AND name = $2", row.name)


async def channels(db: Session) -> list[ChannelRow]:
    return await db.rows(ChannelRow, "SELECT * FROM channels WHERE workspace = $1 ORDER BY name")
