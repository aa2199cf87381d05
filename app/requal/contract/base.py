"""What all wire models share: their bases, and the field types that carry the limits."""

from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
)
from pydantic_core import CoreSchema

from requal.contract import documents, limits
from requal.contract._tolerance import make_tolerant

T = TypeVar("T")


class Request(BaseModel):
    """A request body. Unknown fields and values of another type are refused, never guessed at."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Answer(BaseModel):
    """An answer, which a later server may give more fields and other values than are declared here.

    Any text passes for a `Literal`, while the spec still lists the known values. Unknown fields are dropped,
    since the server makes answers from whole rows. The client keeps them, by reading with `extra="allow"`.
    """

    model_config = ConfigDict(from_attributes=True, json_schema_serialization_defaults_required=True)

    _takes_unknown_values: ClassVar[bool] = True

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        if cls._takes_unknown_values and not cls.__pydantic_complete__:
            make_tolerant(schema, handler)
        return schema


class Page(Answer, Generic[T]):
    items: list[T]
    next_cursor: str | None = None
    """Pass it as `cursor` for the next page; null on the last one."""


def example(**fields: Any) -> ConfigDict:
    """A model's configuration that shows `fields` as its example in the OpenAPI spec."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


def _storable(value: Any) -> Any:
    return documents.exact_text(value) if isinstance(value, str) else value


def _not_blank(text: str) -> str:
    if text.isspace():
        raise ValueError("is blank")
    return text


def _diagnostic(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return documents.cut_text(documents.clean_text(value), limits.DIAGNOSTIC_CHARS)


def _exact(max_bytes: int) -> AfterValidator:
    return AfterValidator(lambda value: None if value is None else documents.exact(value, max_bytes))


def _landing(max_bytes: int) -> AfterValidator:
    return AfterValidator(
        lambda value: None if value is None else documents.cut(documents.clean(value), max_bytes)
    )


NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._:@-]*$"
DEFAULT = "default"  # the name of the default workspace, and of the default queue

# An id or a name: safe in a path, a header and a shell.
Name = Annotated[str, Field(max_length=limits.NAME_CHARS, pattern=NAME_PATTERN)]
# Short free text, stored exactly.
Label = Annotated[
    str,
    Field(min_length=1, max_length=limits.LABEL_CHARS),
    BeforeValidator(_storable),
    AfterValidator(_not_blank),
]
# What a person writes to explain a decision.
Reason = Annotated[
    str,
    Field(min_length=1, max_length=limits.REASON_CHARS),
    BeforeValidator(_storable),
    AfterValidator(_not_blank),
    AfterValidator(documents.clean_text),
]
# In CEL. Only the server compiles it.
Expression = Annotated[
    str, Field(min_length=1, max_length=limits.EXPRESSION_CHARS), BeforeValidator(_storable)
]
# What a program prints. It is cleaned and cut rather than refused, so that a failure always lands.
Diagnostic = Annotated[str, BeforeValidator(_diagnostic)]

ExactValue = Annotated[Any, _exact(limits.VALUE_BYTES)]
Arguments = Annotated[Any, _exact(limits.ARGUMENTS_BYTES)]
Result = Annotated[Any, _landing(limits.ARGUMENTS_BYTES)]
Progress = Annotated[Any, _landing(limits.PROGRESS_BYTES)]

WaitSeconds = Annotated[float, Field(ge=0, le=limits.WAIT_SECONDS)]
Counter = Annotated[int, Field(ge=0, lt=2**31)]
