"""The API's docs page: the OpenAPI spec as plain HTML, which needs no token and no other host."""

import json
import re
import shlex
from collections import defaultdict
from functools import lru_cache
from typing import Any

from fastapi import FastAPI
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from requal.console import rendering, text

Schema = dict[str, Any]

_BOUNDS = {
    "minimum": "at least {:,.0f}",
    "maximum": "at most {:,.0f}",
    "exclusiveMaximum": "below {:,.0f}",
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} items",
}


async def show(request: Request) -> Response:
    return HTMLResponse(_page(request.app))


@lru_cache(maxsize=1)
def _page(app: FastAPI) -> str:
    spec = app.openapi()
    by_tag = defaultdict(list)
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            by_tag[operation.get("tags", ["Other"])[0]].append(_route(spec, method.upper(), path, operation))
    return rendering.render(
        "reference.html", spec=spec, by_tag=by_tag, type_of=_type_of, bounds=_bounds, prose=text.prose
    )


def _route(spec: Schema, method: str, path: str, operation: Schema) -> Schema:
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
    parameters = [_resolved(spec, parameter) for parameter in operation.get("parameters", [])]
    route = {**operation, "method": method, "path": path, "parameters": parameters, "body": body}
    fields = _resolved(spec, body or {})
    return {**route, "body_fields": fields, "curl": _curl(route, fields.get("examples", []))}


def _resolved(spec: Schema, node: Schema) -> Schema:
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    found: Schema = spec["components"][kind][name]
    return found


def _curl(route: Schema, examples: list[Any]) -> str:
    path = re.sub(r"\{(\w+)\}", lambda found: f"${found[1].upper()}", route["path"])
    lines = [f'curl -X {route["method"]} "$REQUAL_URL{path}"']
    if route.get("security"):
        lines.append('-H "Authorization: Bearer $REQUAL_TOKEN"')
    for parameter in route["parameters"]:
        if parameter["in"] == "header" and parameter.get("required"):
            lines.append(f'-H "{parameter["name"]}: ${parameter["name"].upper().replace("-", "_")}"')
    if route["body"]:
        lines.append(f"-d {shlex.quote(json.dumps(examples[0])) if examples else '@body.json'}")
    return " \\\n  ".join(lines)


def _type_of(schema: Schema) -> Markup:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return Markup('<a href="#schema-{0}">{0}</a>').format(name)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" | ").join(map(_type_of, options))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return escape(" | ".join(map(json.dumps, values)))
    if schema.get("type") == "array":
        return Markup("list of {}").format(_type_of(schema.get("items", {})))
    return escape(schema.get("format") or schema.get("type", "any JSON"))


def _bounds(schema: Schema) -> str:
    merged = {key: value for part in (*schema.get("anyOf", []), schema) for key, value in part.items()}
    found = [words.format(merged[key]) for key, words in _BOUNDS.items() if key in merged]
    if merged.get("default") is not None:
        found.append(f"default {json.dumps(merged['default'])}")
    sentence = ", ".join(found)
    return f"{sentence[0].upper()}{sentence[1:]}." if found else ""
