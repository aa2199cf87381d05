"""Copies the docstring under each field of a wire model into the OpenAPI schemas.

Pydantic can do this itself, but it reads the source at import, which every client would then wait for.
"""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from requal.contract.base import Answer, Request


def describe_fields(schemas: dict[str, Any]) -> None:
    for model in (*_descendants(Request), *_descendants(Answer)):
        properties = schemas.get(model.__name__, {}).get("properties", {})
        for ancestor in model.__mro__ if properties else ():
            if ancestor.__module__.startswith("requal.contract"):
                for field, text in _docstrings(ancestor):
                    properties.get(field, {}).setdefault("description", text)


def _descendants(model: type[BaseModel]) -> Iterator[type[BaseModel]]:
    for child in model.__subclasses__():
        yield child
        yield from _descendants(child)


def _docstrings(model: type) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(inspect.getsource(model)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=field)), ast.Expr(value=ast.Constant(value=str(text))):
                yield field, inspect.cleandoc(text)
