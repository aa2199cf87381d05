"""Turns any number of new and changed rows, of any tables, into one statement."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from sqlalchemy import Table

from requal.store.tables.base import Row


class Write(NamedTuple):
    row_type: type[Row]
    is_new: bool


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
def statement(writes: tuple[Write, ...]) -> str:
    """Takes one JSON array of rows for each write."""
    steps = ", ".join(f"w{n} AS ({_step(write, n)})" for n, write in enumerate(writes, 1))
    return f"WITH {steps} SELECT"


def as_json(rows: Iterable[Row]) -> bytes:
    return _encode([row.__dict__ for row in rows])


def _plain(value: Any) -> Any:
    return vars(value) if isinstance(value, BaseModel) else to_jsonable_python(value)


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


@cache
def _step(write: Write, parameter: int) -> str:
    table, key = table_of(write.row_type).name, key_columns(write.row_type)
    names = [f'"{name}"' for name in write.row_type.model_fields]
    columns = ", ".join(names)
    rows = f"json_populate_recordset(NULL::{table}, ${parameter})"
    insert = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {rows}"
    if write.is_new:
        return insert
    # Unlike an UPDATE, which is a join, this finds each row by its key whatever the planner believes.
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name.strip('"') not in key)
    return f"{insert} ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
