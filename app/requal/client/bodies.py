"""Requests, checked by the contract's own models before they leave."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from requal.contract import limits
from requal.contract.base import NAME_PATTERN, Request
from requal.contract.errors import Refused, refusal
from requal.contract.problems import FieldError

R = TypeVar("R", bound=Request)

_NAME = re.compile(NAME_PATTERN)


def checked(model: type[R], fields: Mapping[str, Any]) -> R:
    """The request, or the `InvalidRequest` that the server would answer."""
    try:
        return model.model_validate(dict(fields))
    except ValidationError as error:
        raise invalid(
            *(
                FieldError(
                    field=".".join(map(str, found["loc"])), message=found["msg"].removeprefix("Value error, ")
                )
                for found in error.errors(include_url=False, include_input=False)
            )
        ) from None


def given(model: type[R], **fields: Any) -> R:
    """Like `checked`, for a request in which None means the default."""
    return checked(model, {name: value for name, value in fields.items() if value is not None})


def invalid(*errors: FieldError) -> Refused:
    detail = "; ".join(f"{error.field}: {error.message}".removeprefix(": ") for error in errors[:5])
    return refusal("invalid_request", detail, errors=list(errors))


def encoded(body: Request) -> bytes:
    content = body.model_dump_json(exclude_unset=True).encode()
    if len(content) > limits.BODY_BYTES:
        sizes = f"takes {len(content)} bytes, and the limit is {limits.BODY_BYTES}"
        raise refusal("body_too_large", f"The request {sizes}. Send it in smaller parts.")
    return content


def name(text: str, field: str = "id") -> str:
    """An id that is about to go into a path or a header, where `a/stop` would mean something else."""
    if not (isinstance(text, str) and len(text) <= limits.NAME_CHARS and _NAME.fullmatch(text)):
        rule = f"up to {limits.NAME_CHARS} letters, digits and . _ : @ -, from a letter or a digit"
        raise invalid(FieldError(field=field, message=f"must be {rule}"))
    return text


def listed(values: Any) -> list[Any]:
    """Any iterable as a list. A lone string is one value, never its characters."""
    return [values] if isinstance(values, str | Mapping | Request) else list(values)
