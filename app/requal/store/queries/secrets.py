from collections.abc import Collection
from typing import Any, NamedTuple

import asyncpg

from requal.store.database.pool import Connection
from requal.store.database.session import Session
from requal.store.tables.secrets import ENCRYPTED, SecretRow

# Every column that is encrypted when there is a key. Each table's key is the workspace and a name.
_COLUMNS = {
    "secrets": ("value",),
    "channels": ("url", "secret", "old_secret"),
    "push_workers": ("url", "secret", "old_secret", "token_key"),
    "targets": ("lookup_url", "lookup_token"),
    "schedules": ("ping_key",),
}
_ALL = "({}) AS stored".format(
    " UNION ALL ".join(
        f"SELECT '{table}' AS t, '{column}' AS c, workspace, name, {column} AS value FROM {table}"
        for table, columns in _COLUMNS.items()
        for column in columns
    )
)


class Stored(NamedTuple):
    table: str
    column: str
    workspace: str
    name: str
    value: str

    @property
    def place(self) -> str:
        return f"{self.table} {self.name!r} ({self.column}) in workspace {self.workspace}"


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


async def key_ids(connection: "Connection | asyncpg.Connection[Any]") -> list[str]:
    """Of the keys under which anything is stored, in any workspace."""
    sql = f"SELECT DISTINCT split_part(value, ' ', 2) FROM {_ALL} WHERE starts_with(value, $1) ORDER BY 1"
    return [record[0] for record in await connection.fetch(sql, ENCRYPTED)]


async def not_under(connection: Connection, key_id: str | None) -> list[Stored]:
    sql = f"SELECT * FROM {_ALL} WHERE NOT starts_with(value, $1)"
    return [Stored(*record) for record in await connection.fetch(sql, f"{ENCRYPTED}{key_id} ")]


async def replace(connection: Connection, stored: Stored, value: str) -> None:
    """Unless it has been set again since it was read."""
    sql = f"""UPDATE {stored.table} SET {stored.column} = $4
              WHERE (workspace, name, {stored.column}) = ($1, $2, $3)"""
    await connection.execute(sql, stored.workspace, stored.name, stored.value, value)
