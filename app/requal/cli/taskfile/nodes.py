"""YAML as a tree that keeps lines and spelling, bounded in size and depth before it is expanded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from requal.cli.taskfile.errors import RepeatedKey, Unreadable
from requal.contract import limits

# The file's own levels stand above a task's input: `tasks`, the task, and the field.
_DEPTH = limits.JSON_DEPTH + 4
_INDENT = re.compile(r"^[ \t]*\t[ \t]*", re.MULTILINE)
_NUMBERED_HASH = re.compile(r" +#[0-9]")
_ODD_SPACE = re.compile("(^-?|:)[\u00a0\u3000]")
_TAB_WIDTHS = (2, 4, 8)
_TEXT_TAG = "tag:yaml.org,2002:str"


@dataclass
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int = field(compare=False)
    plain: bool = False
    """A scalar with no quotes, which may stand for something other than text."""
    size: int = 2
    """About how many bytes it takes with its aliases expanded."""
    depth: int = 0


def documents(text: str) -> list[Node]:
    try:
        return _Reader(text).documents()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else None
        if _INDENT.search(text):
            return _with_tabs_expanded(text, error, line)
        raise Unreadable(_explained(error), line) from None


def _with_tabs_expanded(text: str, error: yaml.YAMLError, line: int | None) -> list[Node]:
    """YAML forbids indenting with tabs. Such a file is read if the width of a tab does not matter."""
    readings = []
    for width in _TAB_WIDTHS:
        expanded = _INDENT.sub(lambda indent: indent[0].expandtabs(width), text)  # noqa: B023
        try:
            readings.append(_Reader(expanded, had_tabs=True).documents())
        except yaml.YAMLError:
            continue
    if not readings or any(reading != readings[0] for reading in readings):
        raise Unreadable(f"{_explained(error)} Indent with spaces, not tabs.", line)
    return readings[0]


def _explained(error: yaml.YAMLError) -> str:
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    hint = " Quote any text that holds a colon." if "mapping values" in problem else ""
    return f"this is not YAML: {_in_context(error, problem)}.{hint}"


def _in_context(error: yaml.YAMLError, problem: str) -> str:
    context, mark = getattr(error, "context", None), getattr(error, "context_mark", None)
    return f"{problem}, {context} from line {mark.line + 1}" if context and mark else problem


class _Reader:
    def __init__(self, text: str, *, had_tabs: bool = False) -> None:
        self._text = text
        self._had_tabs = had_tabs
        loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
        self._events: Iterator[yaml.Event] = yaml.parse(text, loader)
        self._anchors: dict[str, Node] = {}
        self._size = 0

    def documents(self) -> list[Node]:
        return [self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]

    def _node(self, event: yaml.NodeEvent, level: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 0
        if level > _DEPTH:
            raise Unreadable(f"this is nested deeper than {limits.JSON_DEPTH} levels.", line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", level, line)
        if (tag := getattr(event, "tag", None)) and not (
            tag == _TEXT_TAG and isinstance(event, yaml.ScalarEvent)
        ):
            raise Unreadable(f"the tag {tag} is not supported. Quote any text that starts with `!`.", line)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, line)
        else:
            node = self._collection(event, level, line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, level: int, line: int) -> Node:
        if (node := self._anchors.get(anchor)) is None:
            raise Unreadable(f"*{anchor} names no anchor that ends above it. Quote it, if it is text.", line)
        self._size += node.size
        if self._size > limits.BODY_BYTES // 4 or level + node.depth > _DEPTH:
            raise Unreadable("its aliases expand to more than 4 MiB, or nest too deep.", line)
        return node

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> Node:
        plain = not event.style and not event.tag
        if plain and event.end_mark and _NUMBERED_HASH.match(self._text, event.end_mark.index):
            raise Unreadable(
                "YAML would drop all from the # on. Quote the text, or put a space after #.", line
            )
        if plain and _ODD_SPACE.search(event.value):
            raise Unreadable("a no-break or wide space stands where YAML needs a plain one. Retype it.", line)
        if self._had_tabs and event.style in ("|", ">") and re.search("^ ", event.value, re.MULTILINE):
            raise Unreadable(
                "this text's own indentation cannot be told from tabs. Indent with spaces.", line
            )
        return Node(event.value, line, plain, size=len(event.value) + 3)

    def _collection(self, start: yaml.NodeEvent, level: int, line: int) -> Node:
        members = []
        while isinstance(event := next(self._events), yaml.NodeEvent):
            members.append(self._node(event, level + 1))
        size = 2 + sum(member.size for member in members)
        depth = 1 + max((member.depth for member in members), default=0)
        value = _mapping(members) if isinstance(start, yaml.MappingStartEvent) else members
        return Node(value, line, size=size, depth=depth)


def _mapping(members: list[Node]) -> dict[str, Node]:
    """Keys are text, as they were written. `<<` merges in what the mapping does not set itself."""
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    seen: dict[str, int] = {}
    for key, value in zip(members[::2], members[1::2], strict=True):
        if not isinstance(key.value, str):
            raise Unreadable("a key must be text. Quote any text that starts with { or [.", key.line)
        if key.value in seen:
            raise RepeatedKey(f"the key {key.value[:80]!r} is already on line {seen[key.value]}.", key.line)
        seen[key.value] = key.line
        if key.plain and key.value == "<<":
            merged = _merged(value)
        else:
            own[key.value] = value
    return merged | own


def _merged(node: Node) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    for source in node.value if isinstance(node.value, list) else [node]:
        if not isinstance(source.value, dict):
            raise Unreadable("<< takes a mapping, or a list of them.", source.line)
        merged = source.value | merged
    return merged
