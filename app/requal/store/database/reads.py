"""Turns the driver's records into rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import JSON

from requal.store.database.writes import table_of
from requal.store.tables.base import Row

R = TypeVar("R", bound=Row)


def build(row_type: type[R], records: Iterable[dict[str, Any]]) -> Iterator[R]:
    """Each record has every column."""
    parsers = _parsers(row_type)
    for columns in records:
        for name, parse in parsers:
            if columns[name] is not None:
                columns[name] = parse(columns[name])
        row = object.__new__(row_type)
        row.__dict__, row.__pydantic_extra__ = columns, None
        yield row


@cache
def _parsers(row_type: type[Row]) -> list[tuple[str, Callable[[Any], Any]]]:
    """For the JSON columns that hold models. The driver gives every other column its final type."""
    columns = table_of(row_type).columns
    return [
        (name, TypeAdapter(field.annotation or Any).validator.validate_python)
        for name, field in row_type.model_fields.items()
        if isinstance(columns[name].type, JSON) and field.annotation is not Any
    ]
