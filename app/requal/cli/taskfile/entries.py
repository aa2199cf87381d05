"""The tasks of a file, as plain values that have yet to be checked."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import yaml

from requal.cli.taskfile import nodes, scalars
from requal.cli.taskfile.errors import Unreadable
from requal.cli.taskfile.nodes import line_of
from requal.contract import documents, limits

# These can only be text, so `id: 007` and `title: no` are taken as they were written.
_TEXT_FIELDS = {
    *("title", "id", "queue", "assignee", "prerequisites"),
    *("permission", "review", "continuity_key", "on_stall", "on_stale", "judges"),
}
_LOOKS_LIKE_JSON = re.compile(r'[\s\[]*\{\s*("|//|/\*)')


class Entry(NamedTuple):
    fields: Any
    line: int | None = None
    field_lines: Mapping[str, int] = {}


def entries(text: str, suffix: str) -> list[Entry]:
    """JSON is read as JSON, whose numbers mean what they say, whatever the file is called."""
    try:
        document = documents.parse(text)
    except json.JSONDecodeError as error:
        # Read as YAML, broken JSON may turn into something that it does not say.
        if suffix == ".json" or (suffix not in (".yaml", ".yml") and _LOOKS_LIKE_JSON.match(text)):
            raise Unreadable(f"this is not JSON: {error.msg} (column {error.colno}).", error.lineno) from None
        return [entry for node in nodes.documents(text) for entry in _yaml_entries(node)]
    except ValueError as error:
        raise Unreadable(f"{error}.") from None
    tasks = _under_tasks(document) if isinstance(document, dict) and "tasks" in document else document
    return [Entry(fields) for fields in (tasks if isinstance(tasks, list) else [tasks])]


def _under_tasks(document: Mapping[str, Any]) -> Any:
    for key in document:
        if key != "tasks" and not key.startswith("x-"):
            raise Unreadable(f"{key[:80]!r} cannot stand beside `tasks`. Only keys that start with x- can.")
    return document["tasks"]


def _yaml_entries(document: yaml.Node) -> Iterator[Entry]:
    if "tasks" in (members := _members(document)):
        document = _under_tasks(members)
    if (document.tag, document.value) == (nodes.PLAIN, ""):
        return
    for number, task in enumerate(
        document.value if isinstance(document, yaml.SequenceNode) else [document], 1
    ):
        members, fields = _members(task), {}
        for name, node in members.items():
            try:
                fields[name] = _budget(node) if name == "budget" else value_of(node, name in _TEXT_FIELDS)
            except Unreadable as error:
                label = label_of({key: node.value for key, node in members.items()}, number)
                raise Unreadable(f"{label}: {name}: {error}", error.line) from None
        yield Entry(fields or None, line_of(task), {name: line_of(node) for name, node in members.items()})


def _members(node: yaml.Node) -> dict[str, yaml.Node]:
    """Keys are text, as they were written."""
    return {key.value: value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _budget(node: yaml.Node) -> Any:
    cost = _members(node).get("cost_usd")
    if cost and cost.tag == nodes.PLAIN and re.fullmatch(r"[0-9]+\.[0-9]+", cost.value):
        cost.value = repr(float(cost.value))  # 2.50 is money here, and cannot be a version
    return value_of(node, as_text=False)


def value_of(node: yaml.Node, as_text: bool, depth: int = 0) -> Any:
    if depth > limits.JSON_DEPTH:
        raise Unreadable(f"this is nested deeper than {limits.JSON_DEPTH} levels.", line_of(node))
    if isinstance(node, yaml.MappingNode):
        return {key: value_of(member, as_text, depth + 1) for key, member in _members(node).items()}
    if isinstance(node, yaml.SequenceNode):
        return [value_of(member, as_text, depth + 1) for member in node.value]
    if node.tag != nodes.PLAIN or (as_text and node.value not in scalars.NULLS):
        return node.value
    try:
        return scalars.value_of(node.value)
    except ValueError as error:
        raise Unreadable(str(error), line_of(node)) from None


def label_of(fields: Mapping[str, Any], number: int) -> str:
    """How a message names a task."""
    name = fields.get("id") or fields.get("title")
    return f"task {name[:60]!r}" if isinstance(name, str) else f"task {number}"
