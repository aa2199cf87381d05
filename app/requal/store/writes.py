"""Turns any number of new and changed rows, of any tables, into one statement."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter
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


def statement(writes: Sequence[Write]) -> str:
    """Takes one JSON array of rows for each write."""
    steps = ", ".join(f"w{n} AS ({_step(write, n)})" for n, write in enumerate(writes, 1))
    return f"WITH {steps} SELECT"


def as_json(row_type: type[Row], rows: Sequence[Row]) -> bytes:
    return _list_of(row_type).dump_json(rows)


@cache
def _list_of(row_type: Any) -> TypeAdapter[Sequence[Row]]:
    return TypeAdapter(list[row_type])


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
