"""One transaction's view of one workspace: the rows it has locked, and those it will write."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from requal.contract.errors import not_found
from requal.store.database import reads, steps, writes
from requal.store.database.pool import Connection
from requal.store.database.writes import key_columns, key_of, table_of
from requal.store.tables.base import Row

R = TypeVar("R", bound=Row)
S = TypeVar("S", bound=Row)

Lock = Literal["", "FOR NO KEY UPDATE", "FOR NO KEY UPDATE SKIP LOCKED"]
LOCK: Lock = "FOR NO KEY UPDATE"
LOCK_OR_SKIP: Lock = "FOR NO KEY UPDATE SKIP LOCKED"
# A column that parts the two rows of a pair.
AND = 'NULL AS "|"'

Found = tuple[list[R], str | None]  # a page of rows, and the next one's cursor


@dataclass(frozen=True, slots=True)
class Paging:
    cursor: str | None = None
    limit: int = 100


class Session:
    """In every statement that it runs, `$1` is the workspace."""

    def __init__(self, connection: Connection, workspace: str) -> None:
        self.connection = connection
        self.workspace = workspace
        self._held: defaultdict[type[Row], dict[Any, Any]] = defaultdict(dict)
        self._unwritten: dict[int, tuple[Row, bool]] = {}  # by identity, with whether it is new

    async def rows(self, row_type: type[R], sql: str, *arguments: Any, locked: bool = False) -> list[R]:
        """A row that this transaction already holds comes back as that same object, changes and all."""
        records = await self.records(sql, *arguments)
        return self._recall(row_type, (dict(record.items()) for record in records), locked)

    async def pairs(
        self, first: type[R], second: type[S], sql: str, *arguments: Any, locked: bool = False
    ) -> list[tuple[R, S | None]]:
        """Two kinds of row at once, from `SELECT a.*, {AND}, b.*`. An outer join may find no `b`."""
        records = await self.records(sql, *arguments)
        names = list(records[0].keys()) if records else ["|"]
        cut, key = names.index("|"), key_columns(second)[0]
        lefts = [dict(zip(names[:cut], record[:cut], strict=True)) for record in records]
        rights = [dict(zip(names[cut + 1 :], record[cut + 1 :], strict=True)) for record in records]
        found = iter(
            self._recall(second, (columns for columns in rights if columns[key] is not None), locked)
        )
        seconds = [None if columns[key] is None else next(found) for columns in rights]
        return list(zip(self._recall(first, lefts, locked), seconds, strict=True))

    def _recall(self, row_type: type[R], records: Iterable[dict[str, Any]], locked: bool) -> list[R]:
        held, key = self._held[row_type], key_of(row_type)
        recall = held.setdefault if locked else held.get
        return [recall(key(row), row) for row in reads.build(row_type, records)]

    async def value(self, sql: str, *arguments: Any) -> Any:
        return await self.connection.fetchval(sql, self.workspace, *arguments)

    async def records(self, sql: str, *arguments: Any) -> list[Any]:
        return await self.connection.fetch(sql, self.workspace, *arguments)

    async def execute(self, sql: str, *arguments: Any) -> None:
        await self.connection.execute(sql, self.workspace, *arguments)

    async def by_id(self, row_type: type[R], ids: Iterable[str], lock: Lock = "") -> dict[str, R]:
        """Locks are taken in the order of the ids, so that two batches cannot deadlock."""
        if not (wanted := list(set(ids))):
            return {}
        table = table_of(row_type).name
        sql = f"SELECT * FROM {table} WHERE workspace = $1 AND id = ANY($2) ORDER BY id {lock}"
        return {vars(row)["id"]: row for row in await self.rows(row_type, sql, wanted, locked=bool(lock))}

    async def require(self, row_type: type[R], id_: str, lock: Lock = "") -> R:
        if row := (await self.by_id(row_type, [id_], lock)).get(id_):
            return row
        raise not_found(row_type.__name__.removesuffix("Row").lower(), id_)

    async def page(
        self,
        row_type: type[R],
        paging: Paging,
        filters: Mapping[str, Any] = {},
        *,
        order: str = "id",
        newest_first: bool = True,
    ) -> Found[R]:
        """`filters` maps a condition to the value for its `{}`, or to True if it has none.

        A condition whose value is None, False or empty is left out.
        """
        beyond, direction = ("<", "DESC") if newest_first else (">", "ASC")
        conditions, arguments = _where({**filters, f"{order} {beyond} {{}}": paging.cursor})
        sql = f"""SELECT * FROM {table_of(row_type).name} WHERE {conditions}
                  ORDER BY {order} {direction} LIMIT {paging.limit + 1}"""
        rows = await self.rows(row_type, sql, *arguments)
        more = len(rows) > paging.limit
        return rows[: paging.limit], getattr(rows[paging.limit - 1], order) if more else None

    async def count(self, row_type: type[Row], filters: Mapping[str, Any]) -> int:
        """Of all that `page` would list."""
        conditions, arguments = _where(filters)
        sql = f"SELECT count(*) FROM {table_of(row_type).name} WHERE {conditions}"
        return int(await self.value(sql, *arguments))

    async def lock_names(self, *names: str) -> None:
        """Serialise, until the commit, on things that have no row to lock."""
        await self.execute(
            """SELECT pg_advisory_xact_lock(hashtextextended($1 || '/' || name, 0))
               FROM unnest($2::text[]) AS name""",
            sorted(set(names)),
        )

    def held(self, row_type: type[R]) -> Iterable[R]:
        return self._held[row_type].values()

    def forget(self, row: Row) -> None:
        """For a row that has been deleted."""
        self._held[type(row)].pop(key_of(type(row))(row), None)

    def add(self, row: Row) -> None:
        self._held[type(row)][key_of(type(row))(row)] = row
        self._unwritten[id(row)] = row, True

    def save(self, row: Row) -> None:
        """Write this row over the one with its key, which the caller has locked; or insert it."""
        self._unwritten.setdefault(id(row), (row, False))

    async def flush(self) -> None:
        unwritten, self._unwritten = self._unwritten, {}
        if unwritten:
            steps.row_writes[steps.cause.get()] += len(unwritten)
            await writes.write(self.connection, unwritten.values())


def _where(filters: Mapping[str, Any]) -> tuple[str, list[Any]]:
    conditions, arguments = ["workspace = $1"], []
    for condition, value in filters.items():
        if value and value is not True:
            arguments.append(value)
        if value:
            conditions.append(f"({condition.replace('{}', f'${len(arguments) + 1}')})")
    return " AND ".join(conditions), arguments
