"""The OpenAPI document: FastAPI's, with our problems, headers and security in place of its defaults."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from inspect import cleandoc
from typing import Any

from docstring_parser import DocstringParam, parse_from_object
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from requal import __version__
from requal.api.problems import MEDIA_TYPE
from requal.api.routing import PROBLEMS, SINGLE_USE
from requal.contract import limits
from requal.contract.base import NAME_PATTERN, Answer, Request
from requal.contract.errors import refusal
from requal.contract.problems import PROBLEM_TYPES

_DESCRIPTION = (
    "A recovery control plane for AI agents. A 2xx answer means that the change is committed. "
    "Errors are RFC 9457 problems with a stable `code`."
)
_ANY_ROUTE = [
    "unauthenticated",
    "no_access",
    "invalid_request",
    "rate_limited",
    "database_unavailable",
    "overloaded",
]


def _header(name: str, description: str, **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": "header", "description": description, "schema": {"type": "string", **schema}}


_PARAMETERS = {
    "Workspace": _header(
        "Requal-Workspace",
        "The workspace to act in.",
        default="default",
        pattern=NAME_PATTERN,
        maxLength=limits.NAME_CHARS,
    ),
    "IdempotencyKey": _header(
        "Idempotency-Key",
        f"A repeat gets the first answer, for {limits.IDEMPOTENCY_SECONDS // limits.HOUR} hours.",
        pattern="^[ -~]+$",
        maxLength=limits.IDEMPOTENCY_KEY_CHARS,
    ),
}


def document(app: FastAPI) -> dict[str, Any]:
    spec = get_openapi(title="Requal", version=__version__, description=_DESCRIPTION, routes=app.routes)
    components = spec["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    describe_fields(components["schemas"])
    _describe_defaults(components["schemas"])
    components["schemas"]["Problem"]["properties"]["code"]["examples"] = list(PROBLEM_TYPES)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    components["parameters"] = _PARAMETERS
    components["examples"] = {code: _example(code) for code in PROBLEM_TYPES}
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            if not path.startswith("/health"):
                _complete(operation, method, "{" in path, components["schemas"])
    return spec


def describe_fields(schemas: dict[str, Any], models: Iterable[type] = (Request, Answer)) -> None:
    """From their docstrings. Pydantic's `use_attribute_docstrings` would slow every client's start."""
    for model in models:
        describe_fields(schemas, model.__subclasses__())
        if properties := schemas.get(model.__name__, {}).get("properties"):
            ancestors = (one for one in model.__mro__ if one.__module__.startswith("requal.contract"))
            for field in (field for one in ancestors for field in _fields_of(one)):
                properties.get(field.arg_name, {}).setdefault(
                    "description", cleandoc(field.description or "")
                )


@cache
def _fields_of(model: type) -> list[DocstringParam]:
    """It parses the model's whole module, and many models share an ancestor."""
    return parse_from_object(model).params


def _describe_defaults(schemas: dict[str, Any]) -> None:
    """In words, since type generators take a field that has the keyword `default` for a required one."""
    for schema in schemas.values():
        for name, field in schema.get("properties", {}).items():
            if "default" in field and name not in schema.get("required", ()):
                default = json.dumps(field.pop("default"))
                field["description"] = f"{field.get('description', '')} Default: `{default}`.".lstrip()


def _complete(operation: dict[str, Any], method: str, names_something: bool, schemas: dict[str, Any]) -> None:
    codes = [
        *_ANY_ROUTE,
        "wrong_attempt" if method == "get" else "role_required",
        *operation.pop(PROBLEMS, []),
    ]
    headers = ["Workspace"]
    if names_something:
        codes.append("not_found")
    if method == "post" and SINGLE_USE not in operation:
        codes.append("idempotency_key_reused")
        headers.append("IdempotencyKey")
    if body := operation.get("requestBody"):
        codes.append("body_too_large")
        model = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        body["required"] = bool(schemas[model].get("required"))
    operation["security"] = [{"token": []}]
    operation.setdefault("parameters", []).extend(
        {"$ref": f"#/components/parameters/{name}"} for name in headers
    )
    operation["responses"].update(_responses(codes))


def _responses(codes: list[str]) -> dict[str, Any]:
    by_status = defaultdict(list)
    for code in dict.fromkeys(codes):
        by_status[str(PROBLEM_TYPES[code].status)].append(code)
    return {
        status: {
            "description": ", ".join(f"`{code}`" for code in found),
            "content": {
                MEDIA_TYPE: {
                    "schema": {"$ref": "#/components/schemas/Problem"},
                    "examples": {code: {"$ref": f"#/components/examples/{code}"} for code in found},
                }
            },
        }
        for status, found in sorted(by_status.items())
    }


def _example(code: str) -> dict[str, Any]:
    problem = refusal(code, "What went wrong in this case, and what to do next.").problem
    return {"summary": problem.title, "value": problem.model_dump(exclude_none=True)}
