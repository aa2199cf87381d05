"""From a file's bytes to checked task specs."""

import difflib
import json
import re
from typing import IO

from requal.cli.taskfile.entries import Entry, entries, label_of
from requal.cli.taskfile.errors import Unreadable
from requal.client.resources.tasks import task_spec
from requal.contract import limits
from requal.contract.errors import InvalidRequest
from requal.contract.tasks import TaskSpec

_SHAPES = "Give a list of tasks, a `tasks` key that holds one, or a single task."
_CODE_FENCE = re.compile(r"\A(\s*)```\w*[ \t]*(\n.*\n)```\s*\Z", re.DOTALL)
_ELSEWHERE = dict.fromkeys(("depends_on", "dependencies", "needs", "requires", "after"), "prerequisites")


def read_tasks(file: IO[bytes], suffix: str = "", encoding: str | None = None) -> list[TaskSpec]:
    text = read_text(file, encoding)
    found = entries(text, suffix.lower()) if text.strip() else []
    if not found:
        raise Unreadable(f"it holds no tasks. {_SHAPES}")
    if len(found) > limits.BATCH_ITEMS:
        raise Unreadable(f"it holds {len(found)} tasks, and one file takes {limits.BATCH_ITEMS}. Split it.")
    specs = [_spec(entry, number) for number, entry in enumerate(found, 1)]
    _refuse_repeated_ids(specs, found)
    return specs


def read_text(file: IO[bytes], encoding: str | None) -> str:
    text = _decoded(file.read(limits.BODY_BYTES + 1), encoding)
    return _CODE_FENCE.sub(r"\1\2", text)  # as copied from a chat or a README


def _decoded(data: bytes, encoding: str | None) -> str:
    if len(data) > limits.BODY_BYTES:
        raise Unreadable(f"it is larger than {limits.BODY_BYTES // limits.MIB} MiB. Split it.")
    encoding = encoding or json.detect_encoding(data)
    try:
        return data.decode(encoding).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except LookupError:
        raise Unreadable(f"{encoding!r} is not a text encoding.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        advice = "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
        raise Unreadable(f"this is not {encoding.upper().removesuffix('-SIG')}. {advice}", line) from None


def _spec(entry: Entry, number: int) -> TaskSpec:
    if not isinstance(entry.fields, dict):
        raise Unreadable(f"task {number} has no fields, such as `title: ...`. {_SHAPES}", entry.line)
    label = label_of(entry.fields, number)
    for name in entry.fields:
        if name not in TaskSpec.model_fields:
            raise Unreadable(f"{label}: {_unknown(name)}", entry.field_lines.get(name))
    try:
        return task_spec(entry.fields)
    except InvalidRequest as error:
        first = (error.problem.errors or [])[0]
        line = entry.field_lines.get(first.field.partition(".")[0], entry.line)
        raise Unreadable(f"{label}: {first.field}: {first.message.rstrip('.')}.", line) from None


def _unknown(name: str) -> str:
    close = difflib.get_close_matches(name.lower()[:80], TaskSpec.model_fields, n=1, cutoff=0.7)
    meant = _ELSEWHERE.get(name) or next(iter(close), None)
    advice = f"Did you mean {meant}?" if meant else "Your own data goes under `input`."
    return f"{name[:80]!r} is not a field of a task. {advice}"


def _refuse_repeated_ids(specs: list[TaskSpec], found: list[Entry]) -> None:
    numbers: dict[str, int] = {}
    for number, (spec, entry) in enumerate(zip(specs, found, strict=True), 1):
        if spec.id is not None and numbers.setdefault(spec.id, number) != number:
            raise Unreadable(
                f"tasks {numbers[spec.id]} and {number} both have the id {spec.id!r}.", entry.line
            )
