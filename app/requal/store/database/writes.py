"""Turns any number of new and changed rows, of any tables, into one statement."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

import msgspec
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from sqlalchemy import Table

from requal.store.database.pool import Connection
from requal.store.tables.base import Row

_Step = tuple[type[Row], bool]  # whether the rows are new


async def write(connection: Connection, rows: Iterable[tuple[Row, bool]]) -> None:
    """Each row comes with whether it is new."""
    by_step: defaultdict[_Step, list[Row]] = defaultdict(list)
    for row, is_new in rows:
        by_step[type(row), is_new].append(row)
    steps = tuple(sorted(by_step, key=lambda step: (step[0].__name__, step[1])))
    await connection.execute(_statement(steps), *(as_json(by_step[step]) for step in steps))


@cache
def table_of(row_type: type[Row]) -> Table:
    (table_type,) = row_type.__subclasses__()
    table: Table = vars(table_type)["__table__"]
    return table


@cache
def key_columns(row_type: type[Row]) -> tuple[str, ...]:
    return tuple(column.name for column in table_of(row_type).primary_key)


@cache
def key_of(row_type: type[Row]) -> Callable[[Row], Any]:
    return attrgetter(*key_columns(row_type))


@lru_cache(maxsize=500)
def _statement(steps: tuple[_Step, ...]) -> str:
    """Takes one JSON array of rows for each step."""
    parts = ", ".join(f"w{n} AS ({_part(*step, n)})" for n, step in enumerate(steps, 1))
    return f"WITH {parts} SELECT"


def as_json(rows: Iterable[Row]) -> bytes:
    return _encode([row.__dict__ for row in rows])


def _plain(value: Any) -> Any:
    return vars(value) if isinstance(value, BaseModel) else to_jsonable_python(value)


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


def _part(row_type: type[Row], is_new: bool, parameter: int) -> str:
    table, key = table_of(row_type).name, key_columns(row_type)
    names = [f'"{name}"' for name in row_type.model_fields]
    columns = ", ".join(names)
    rows = f"json_populate_recordset(NULL::{table}, ${parameter})"
    insert = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {rows}"
    if is_new:
        return insert
    # Unlike an UPDATE, which is a join, this finds each row by its key whatever the planner believes.
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name.strip('"') not in key)
    return f"{insert} ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
