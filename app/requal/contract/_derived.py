"""The other shapes of a request's fields, so that each field is declared once."""

from types import NoneType
from typing import Annotated, Any, get_args, get_origin

from pydantic import Field, create_model
from pydantic.fields import FieldInfo

from requal.contract.base import Answer, Request


def as_changes(model: type[Request]) -> type[Request]:
    """The same fields and limits, with nothing to be given."""
    fields: dict[str, Any] = {
        name: (field.rebuild_annotation() | None, Field(None, description=field.description))
        for name, field in model.model_fields.items()
    }
    return create_model(f"{model.__name__}Changes", __base__=Request, **fields)


def as_answer(model: type[Request], **nested: Any) -> type[Answer]:
    """Without the limits, which a later server may raise. The defaults fill in for an earlier one.

    `nested` has the answer's type for each field that is itself a request.
    """
    fields: dict[str, Any] = {
        name: (nested.get(name, _unlimited(field)), Field(field.default, description=field.description))
        for name, field in model.model_fields.items()
    }
    return create_model(f"Shown{model.__name__}", __base__=Answer, **fields)


def takes_null(model: type[Request], field: str) -> bool:
    return NoneType in get_args(model.model_fields[field].annotation)


def _unlimited(field: FieldInfo) -> Any:
    match get_args(field.annotation):
        case (limited, null) if null is NoneType and get_origin(limited) is Annotated:
            return get_args(limited)[0] | None
    return field.annotation
