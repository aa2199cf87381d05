"""Settings in YAML or JSON, whole or one list of them: reading a file with its lines, and writing one."""

import difflib
import json
import re
import sys
from contextlib import suppress
from typing import IO, Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from requal.cli.errors import Failure
from requal.cli.taskfile import nodes, scalars
from requal.cli.taskfile.entries import value_of
from requal.cli.taskfile.errors import Unreadable
from requal.cli.taskfile.read import read_text
from requal.contract import documents
from requal.contract.characters import is_hidden
from requal.contract.config import ConfigRequest
from requal.contract.errors import invalid_request

T = TypeVar("T")

_SECTIONS = f"Its sections are {', '.join(ConfigRequest.model_fields)}."
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{2}0")
_NEEDS_QUOTES = re.compile(r": +[*@]|\$\{")
_SHOWN_KEY_CHARS = 80  # as a problem's `field` has them


class _SettingsFile:
    def __init__(self, file: IO[bytes], encoding: str | None = None) -> None:
        self._lines: dict[str, int] = {}
        self.document = self._document(read_text(file, encoding))

    def line_of(self, field: str) -> int | None:
        """Of a dotted path, or of the nearest thing around it that the file has."""
        around = ".".join(part[:_SHOWN_KEY_CHARS] for part in field.split("."))
        while around and around not in self._lines:
            around = around.rpartition(".")[0]
        return self._lines.get(around)

    def _document(self, text: str) -> Any:
        with suppress(ValueError):
            document = documents.parse(text)  # JSON's numbers mean what they say
            with suppress(Unreadable):
                self._read(nodes.documents(text)[0], ())  # for its lines
            return document
        found = [node for node in _yaml_documents(text) if node.value != ""]
        if len(found) > 1:
            raise Unreadable(
                "a second document starts here. Take out the --- above it.", nodes.line_of(found[1])
            )
        return self._read(found[0], ()) if found else None

    def _read(self, node: yaml.Node, path: tuple[str, ...]) -> Any:
        """Scalars stay text, for the models to convert, so that `name: 007` and `max: 2.50` both hold."""
        if path[:1] == ("schedules",) and path[2:] == ("task", "input"):
            return value_of(node, as_text=False)
        if isinstance(node, yaml.MappingNode):
            return {key.value: self._member(key, one, (*path, key.value)) for key, one in node.value}
        if isinstance(node, yaml.SequenceNode):
            return [self._member(one, one, (*path, str(n))) for n, one in enumerate(node.value)]
        if node.tag == nodes.PLAIN and (
            node.value in scalars.NULLS or _MAYBE_THOUSANDS.fullmatch(node.value)
        ):
            return value_of(node, as_text=False)
        return node.value

    def _member(self, start: yaml.Node, node: yaml.Node, path: tuple[str, ...]) -> Any:
        field = documents.clean_text(".".join(key[:_SHOWN_KEY_CHARS] for key in path))
        self._lines[field] = nodes.line_of(start)
        return self._read(node, path)

    def checked(self, kind: type[T], document: Any) -> T:
        try:
            return TypeAdapter(kind).validate_python(document, strict=False)
        except ValidationError as error:
            # A misspelt field is also a missing one, and the misspelling says more.
            failure = min(error.errors(), key=lambda failure: failure["type"] != "extra_forbidden")
        (first,) = invalid_request([failure]).problem.errors or []
        message = f"{first.field}: {first.message.rstrip('.')}. {_advice(failure['type'], failure['loc'])}"
        raise Unreadable(message.rstrip(), self.line_of(first.field))


class ConfigFile(_SettingsFile):
    def __init__(self, file: IO[bytes], encoding: str | None = None) -> None:
        super().__init__(file, encoding)
        if not isinstance(document := self.document, dict) or not document:
            raise Unreadable(f"it holds no settings. {_SECTIONS}")
        sections = {name: _filled(name, part) for name, part in document.items() if not name.startswith("x-")}
        self.request = self.checked(ConfigRequest, sections)


def read_list(file: IO[bytes], kind: type[list[T]], example: str) -> list[T]:
    """Such as a draft's rules, which must read here as they will in the file of `requal apply`."""
    try:
        read = _SettingsFile(file)
        if not isinstance(read.document, list):
            raise Unreadable(f"it must hold a list, as in: - {example}")
        return read.checked(kind, read.document)
    except Unreadable as error:
        raise Failure(error.in_file(file.name)) from None


def _yaml_documents(text: str) -> list[yaml.Node]:
    try:
        return nodes.documents(text)
    except Unreadable as error:
        line = "".join(text.split("\n")[error.line - 1 : error.line]) if error.line else ""
        if "not YAML" in str(error) and _NEEDS_QUOTES.search(line):
            advice = "Quote text that starts with * or @, and within { } or [ ] any that holds ${NAME}."
            raise Unreadable(f"{error} {advice}", error.line) from None
        raise


def _filled(name: str, section: Any) -> Any:
    """A key with nothing under it is an empty section, or an entry with every default."""
    if section is None:
        return [] if name == "policies" else {}
    if isinstance(section, dict):
        return {key: {} if entry is None else entry for key, entry in section.items()}
    return section


def _advice(failure: str, path: tuple[int | str, ...]) -> str:
    if failure == "extra_forbidden":
        schema = ConfigRequest.model_json_schema()
        models = [schema] if len(path) == 1 else schema["$defs"].values()
        fields = {field for model in models for field in model.get("properties", ())} - {path[-1]}
        if close := difflib.get_close_matches(str(path[-1])[:80].lower(), fields, n=1, cutoff=0.7):
            return f"Did you mean {close[0]}?"
        return _SECTIONS if len(path) == 1 else ""
    if failure == "string_pattern_mismatch" and "headers" in path:
        return "A header takes plain ASCII, with no space at either end."
    if len(path) > 1:
        return ""
    return {
        "list_type": "Start each rule with a dash.",
        "dict_type": "Write each as `NAME:`, with no dash.",
    }.get(failure, "")


class _Dumper(yaml.SafeDumper):
    """Writes only what our reader, which is stricter than PyYAML, reads back the same."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_plain = False
        with suppress(ValueError):
            is_plain = scalars.value_of(data) == data and "\n" not in data
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_plain else '"')

    def represent_float(self, data: float) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:float", repr(data))

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict | list) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_flat)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(float, _Dumper.represent_float)
_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?[0-9]e[-+][0-9]+$"), "-123456789")


def as_yaml(document: Any) -> str:
    """In ASCII if it holds a character that would not show."""
    shows = not any(map(is_hidden, set(json.dumps(document, ensure_ascii=False))))
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=shows, width=sys.maxsize)
