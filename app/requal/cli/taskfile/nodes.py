"""PyYAML's node tree, which keeps lines and spelling, within our limits and with no repeated key."""

import re
from contextlib import suppress
from typing import Any

import yaml

from requal.cli.taskfile.errors import Unreadable
from requal.contract import limits

# The file's own levels stand above a task's input: `tasks`, the task, and the field.
_DEPTH = limits.JSON_DEPTH + 4
_INDENT = re.compile(r"^[ \t]*\t[ \t]*", re.MULTILINE)
_TAGS = "tag:yaml.org,2002:"
PLAIN = "plain"
"""The tag of a scalar with no quotes, which may stand for something other than text."""


def documents(text: str) -> list[yaml.Node]:
    try:
        return list(yaml.compose_all(text, _Loader))
    except yaml.YAMLError as error:
        line = _line_of_error(error, text)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        hint = " Quote any text that holds a colon." if "mapping values" in problem else ""
    if _INDENT.search(text):
        if found := _with_tabs_expanded(text):
            return found
        hint += " Indent with spaces, not tabs."
    raise Unreadable(f"this is not YAML: {problem}.{hint}", line)


def _line_of_error(error: yaml.YAMLError, text: str) -> int | None:
    if isinstance(error, yaml.reader.ReaderError):  # a control character, which it places by its byte
        return text.encode().count(b"\n", 0, error.position) + 1
    mark = getattr(error, "problem_mark", None)
    return mark and mark.line + 1


def _with_tabs_expanded(text: str) -> list[yaml.Node] | None:
    """YAML forbids indenting with tabs. Such a file is read if the width of a tab does not matter."""
    readings = {}
    for width in (2, 4, 8):
        with suppress(yaml.YAMLError):
            expanded = _INDENT.sub(lambda indent: indent[0].expandtabs(width), text)  # noqa: B023
            found = list(yaml.compose_all(expanded, _Loader))
            readings[yaml.serialize_all(found)] = found
    return readings.popitem()[1] if len(readings) == 1 else None


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """Composes in Python what the C parser reads: the C composer overflows the stack on deep nesting."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)
        self._text = text
        self._depth = self._bytes = self._aliased_bytes = 0
        self._bytes_by_anchor: dict[str | None, int] = {}

    def resolve(self, kind: type, value: str, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0]:
            return f"{_TAGS}merge" if value == "<<" else PLAIN
        return f"{_TAGS}str"

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        bytes_before = self._bytes
        if problem := self._problem_with(event):
            raise Unreadable(problem, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            self._bytes += self._bytes_by_anchor[event.anchor]
            self._aliased_bytes += self._bytes_by_anchor[event.anchor]
            return super().compose_node(parent, index)
        self.anchors.pop(event.anchor, None)  # YAML lets an anchor be set again, and PyYAML does not
        self._bytes_by_anchor.pop(event.anchor, None)
        self._bytes += len(getattr(event, "value", "")) + 3
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._bytes_by_anchor[event.anchor] = self._bytes - bytes_before
        if isinstance(node, yaml.MappingNode):
            _check_keys(node)
            self.flatten_mapping(node)
            node.value = list({key.value: (key, value) for key, value in node.value}.values())
        return node

    def _problem_with(self, event: Any) -> str | None:
        if self._depth > _DEPTH:
            return f"this is nested deeper than {limits.JSON_DEPTH} levels."
        if isinstance(event, yaml.AliasEvent):
            if (size := self._bytes_by_anchor.get(event.anchor)) is None:
                return f"*{event.anchor} names no anchor that ends above it. Quote it, if it is text."
            is_too_large = self._aliased_bytes + size > limits.BODY_BYTES // 4
            return "its aliases expand to more than 4 MiB." if is_too_large else None
        if event.tag and (event.tag != f"{_TAGS}str" or not isinstance(event, yaml.ScalarEvent)):
            return f"the tag {event.tag} is not supported. Quote any text that starts with `!`."
        if event.tag or getattr(event, "style", "collection"):
            return None
        if re.compile(" +#[0-9]").match(self._text, event.end_mark.index):
            return "YAML would drop all from the # on. Quote the text, or put a space after #."
        if re.search("(^-?|:)[\u00a0\u3000]", event.value):
            return "a no-break or wide space stands where YAML needs a plain one. Retype it."
        return None


def _check_keys(mapping: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise Unreadable("a key must be text. Quote any text that starts with { or [.", line_of(key))
        if key.value in lines:
            raise Unreadable(
                f"the key {key.value[:80]!r} is already on line {lines[key.value]}.", line_of(key)
            )
        lines[key.value] = line_of(key)


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
