"""What a tool is, apart from any SDK: a described use case, with a model for its arguments."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel

from requal.api.openapi import describe_fields
from requal.api.requests import validated
from requal.contract.base import Request
from requal.services.runtime.callers import Caller
from requal.services.runtime.calls import AuthenticatedCall

R = TypeVar("R", bound=Request)


@dataclass(frozen=True, slots=True)
class Call(AuthenticatedCall):
    arguments: dict[str, Any] = field(repr=False)


Handler = Callable[[Call, R], Awaitable[BaseModel]]


@dataclass(frozen=True)
class Tool:
    handler: Handler[Any]
    offered_to: Callable[[Caller], bool]
    """Only shortens the list that a model has to read. The services decide who may do what."""
    read_only: bool
    destructive: bool
    """It ends work that is not the caller's own. The other tools that write only add to the record."""

    @property
    def name(self) -> str:
        return self.handler.__name__

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.handler) or "").split())

    @cached_property
    def model(self) -> type[Request]:
        model: type[Request] = get_type_hints(self.handler)["given"]
        return model

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self.model.model_json_schema()
        definitions = schema.pop("$defs", {})
        describe_fields({self.model.__name__: schema, **definitions})
        plain: dict[str, Any] = _plain(schema, definitions)
        return plain

    async def run(self, call: Call) -> BaseModel:
        return await self.handler(call, validated(self.model, call.arguments))


def tool(
    offered_to: Callable[[Caller], bool], *, read_only: bool = False, destructive: bool = False
) -> Callable[[Handler[R]], Tool]:
    """The function's name and docstring are what a model sees."""
    return lambda handler: Tool(handler, offered_to, read_only, destructive)


def _plain(node: Any, definitions: dict[str, Any]) -> Any:
    """Without references, which some models' providers refuse, or titles and examples, which cost tokens."""
    if isinstance(node, list):
        return [_plain(member, definitions) for member in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        node = {**definitions[node["$ref"].rpartition("/")[2]], **node}
    return {
        keyword: {name: _plain(member, definitions) for name, member in value.items()}
        if keyword == "properties"
        else _plain(value, definitions)
        for keyword, value in node.items()
        if keyword not in ("$ref", "title", "examples")
    }
