"""The tasks of a file, as plain values that have yet to be checked."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from requal.cli.taskfile import nodes, scalars
from requal.cli.taskfile.errors import RepeatedKey, Unreadable
from requal.cli.taskfile.nodes import Node
from requal.contract import documents

# These can only be text, so `id: 007` and `title: no` are taken as they were written.
_TEXT_FIELDS = frozenset(
    {
        "title",
        "id",
        "queue",
        "assignee",
        "prerequisites",
        "permission",
        "review",
        "continuity_key",
        "on_stall",
    }
)
_LOOKS_LIKE_JSON = re.compile(r'[\s\[]*\{\s*("|//|/\*)')


class Entry(NamedTuple):
    fields: Any
    line: int | None = None
    field_lines: Mapping[str, int] = {}


def entries(text: str, suffix: str) -> list[Entry]:
    """JSON is read as JSON, whose numbers mean what they say, whatever the file is called."""
    try:
        return [Entry(fields) for fields in _tasks_of(_json(text))]
    except json.JSONDecodeError as error:
        # Read as YAML, broken JSON may turn into something that it does not say.
        if suffix == ".json" or (suffix not in (".yaml", ".yml") and _LOOKS_LIKE_JSON.match(text)):
            raise Unreadable(f"this is not JSON: {_mistake(error)}.", error.lineno) from None
    return [entry for document in nodes.documents(text) for entry in _yaml_entries(document)]


def _json(text: str) -> Any:
    try:
        return documents.parse(text)
    except json.JSONDecodeError:
        raise
    except ValueError as error:
        _find_repeated_key(text)
        raise Unreadable(f"{error}.") from None


def _mistake(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments. Remove this one, or use YAML"
    if before.endswith(",") and after.startswith(("]", "}")):
        return "a comma follows the last item"
    return f"{error.msg} (column {error.colno})"


def _find_repeated_key(text: str) -> None:
    """The JSON reader knows no lines, and the YAML one does."""
    try:
        nodes.documents(text)
    except RepeatedKey:
        raise
    except Unreadable:
        return


def _tasks_of(document: Any) -> list[Any]:
    if isinstance(document, dict) and "tasks" in document:
        _refuse_other_keys(document)
        document = document["tasks"]
    return document if isinstance(document, list) else [document]


def _refuse_other_keys(document: Mapping[str, object]) -> None:
    for key in document:
        if key != "tasks" and not key.startswith("x-"):
            raise Unreadable(f"{key[:80]!r} cannot stand beside `tasks`. Only keys that start with x- can.")


def _yaml_entries(document: Node) -> Iterator[Entry]:
    if isinstance(document.value, dict) and "tasks" in document.value:
        _refuse_other_keys(document.value)
        document = document.value["tasks"]
    if document.plain and document.value == "":
        return
    for number, task in enumerate(document.value if isinstance(document.value, list) else [document], 1):
        yield _yaml_entry(task, number)


def _yaml_entry(task: Node, number: int) -> Entry:
    if not isinstance(task.value, dict):
        return Entry(None, task.line)
    fields = {}
    for name, node in task.value.items():
        try:
            fields[name] = _value(node, as_text=name in _TEXT_FIELDS)
        except Unreadable as error:
            label = label_of({key: node.value for key, node in task.value.items()}, number)
            raise Unreadable(f"{label}: {name}: {error}", error.line) from None
    return Entry(fields, task.line, {name: node.line for name, node in task.value.items()})


def _value(node: Node, *, as_text: bool) -> Any:
    if isinstance(node.value, dict):
        return {key: _value(member, as_text=as_text) for key, member in node.value.items()}
    if isinstance(node.value, list):
        return [_value(member, as_text=as_text) for member in node.value]
    if not node.plain or (as_text and node.value not in scalars.NULLS):
        return node.value
    try:
        return scalars.value_of(node.value)
    except ValueError as error:
        raise Unreadable(str(error), node.line) from None


def label_of(fields: Mapping[str, Any], number: int) -> str:
    """How a message names a task."""
    name = fields.get("id") or fields.get("title")
    return f"task {name[:60]!r}" if isinstance(name, str) else f"task {number}"
