"""What rows and tables share."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args

from pydantic import BaseModel
from sqlalchemy import ARRAY, JSON, BigInteger, CheckConstraint, DateTime, ForeignKeyConstraint, Text
from sqlmodel import Field, SQLModel

from requal.rules.ledger import GENESIS

T = TypeVar("T")

SQLModel.metadata.naming_convention = {
    "pk": "%(table_name)s_pkey",
    "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
}


def _column(sa_type: Any, **options: Any) -> Any:
    return Field(sa_type=sa_type, **options)


# Text compares by its bytes, which is quick and the same on every server.
Str = Annotated[T, _column(Text(collation="C"))]
Strs = Annotated[T, _column(ARRAY(Text))]
Time = Annotated[T, _column(DateTime(timezone=True))]
Big = Annotated[T, _column(BigInteger)]
# `json`, unlike `jsonb`, keeps the order of keys and the spelling of numbers.
Json = Annotated[T, _column(JSON)]
Value = Annotated[Any, _column(JSON, nullable=True)]


class Row(SQLModel):
    """Plain attributes. SQLModel's own ways serve the ORM, and would cost more than all else in a request.

    What our own code puts in a row is checked by mypy and by the table's constraints, and not again here.
    """

    __setattr__ = object.__setattr__  # type: ignore[assignment]

    def __new__(cls, **_: Any) -> Self:
        return object.__new__(cls)

    def __init__(self, **columns: Any) -> None:
        names, fixed, mutable = _columns(type(self))
        if not columns.keys() <= names:  # a write would drop it without a word
            raise TypeError(f"{type(self).__name__} has no column {', '.join(columns.keys() - names)}")
        self.__dict__ = fixed | columns
        self.__pydantic_extra__ = None
        for name, empty in mutable:
            self.__dict__.setdefault(name, empty())

    # Or pydantic would call it in place of validating, which `of` needs.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def of(cls, source: BaseModel, **columns: Any) -> Self:
        """A row with these columns, and for the rest the fields of `source` that have their names."""
        row: Self = cls.__pydantic_validator__.validate_python({**vars(source), **columns})
        return row


@cache
def _columns(row_type: type[Row]) -> tuple[set[str], dict[str, Any], list[tuple[str, type]]]:
    """Their names, the defaults that rows may share, and the empty containers that each needs its own of."""
    given = {name: field.default for name, field in row_type.model_fields.items() if not field.is_required()}
    mutable = [(name, type(default)) for name, default in given.items() if default in ([], {})]
    return set(row_type.model_fields), {name: given[name] for name in given.keys() - dict(mutable)}, mutable


class Subject(Row):
    """A row that heads a chain of ledger events. Holding its lock is what keeps `seq` gapless."""

    chain: ClassVar[str]  # the subject is this word, a slash and the row's id or name

    seq: Big[int] = 0
    hash: Str[str] = GENESIS

    @property
    def subject(self) -> str:
        columns = vars(self)
        return f"{self.chain}/{columns.get('id') or columns['name']}"

    def touch(self, now: datetime) -> None:
        """Called with each event."""


def one_of(column: str, vocabulary: Any) -> CheckConstraint:
    return CheckConstraint(f"{column} IN {get_args(vocabulary)}", name=f"known_{column}")


def belongs_to_task() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE")
