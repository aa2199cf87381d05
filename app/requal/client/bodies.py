"""Requests, checked by the contract's own models before they leave, and split into batches that fit."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from requal.contract import limits
from requal.contract.base import Name, Request
from requal.contract.errors import invalid_request, refusal

R = TypeVar("R", bound=Request)
T = TypeVar("T")

# Proxies often refuse a body over a mebibyte.
BATCH_BYTES = 512 * limits.KIB
_NAME: TypeAdapter[str] = TypeAdapter(Name)


def checked(model: type[R], fields: Mapping[str, Any]) -> R:
    """The request, or the `InvalidRequest` that the server would answer."""
    try:
        return model.model_validate(dict(fields))
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None


def given(model: type[R], **fields: Any) -> R:
    """Like `checked`, for a request in which None means the default."""
    return checked(model, {name: value for name, value in fields.items() if value is not None})


def encoded(body: Request) -> bytes:
    content = body.model_dump_json(exclude_unset=True).encode()
    if len(content) > limits.BODY_BYTES:
        sizes = f"takes {len(content)} bytes, and the limit is {limits.BODY_BYTES}"
        raise refusal("body_too_large", f"The request {sizes}. Send it in smaller parts.")
    return content


def name(text: str, field: str = "id") -> str:
    """An id that is about to go into a path or a header, where `a/stop` would mean something else."""
    try:
        return _NAME.validate_python(text, strict=True)
    except ValidationError as error:
        raise invalid_request([{**failure, "loc": [field]} for failure in error.errors()]) from None


def listed(values: Any) -> list[Any]:
    """Any iterable as a list. A lone string is one value, never its characters."""
    return [values] if isinstance(values, str | Mapping | Request) else list(values)


def batches(sized: Iterable[tuple[T, int]], most: int = limits.BATCH_ITEMS) -> Iterator[list[T]]:
    """From items with their sizes in bytes. One that is too large to share a request goes alone."""
    batch: list[T] = []
    room = BATCH_BYTES
    for item, size in sized:
        if batch and (size > room or len(batch) == most):
            yield batch
            batch, room = [], BATCH_BYTES
        batch.append(item)
        room -= size
    if batch:
        yield batch
