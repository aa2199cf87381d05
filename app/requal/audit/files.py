"""Bounded readers for the files that other systems write."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from requal.audit.report import NotUnderstood, UnreadableInput

MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_LINE_CHARACTERS = 2**20
_ISO_TIME = re.compile(r"[\dW-]{7,10}([Tt ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)? ?(Z|[+-]\d\d(:?[0-5]\d)?)?)?")

Record = dict[str, Any]


def require_file(path: Path) -> None:
    if not path.exists():
        raise UnreadableInput(f"{path} does not exist.")
    if not path.is_file():
        raise UnreadableInput(f"{path} is not a regular file.")


def read_text(path: Path) -> str:
    """A whole document with LF line ends, however an editor or a checkout has saved it."""
    require_file(path)
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise UnreadableInput(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB.")
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace").replace("\r\n", "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path), strict=False)
    except (ValueError, RecursionError) as error:
        raise UnreadableInput(f"{path} is not valid JSON: {error}.") from None


def read_lines(path: Path, encoding: str = "utf-8-sig") -> Iterator[str]:
    require_file(path)
    with path.open(encoding=encoding, errors="replace") as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise UnreadableInput(f"Line {number} of {path} is longer than the limit of 1 MiB.")
                yield line
        except UnicodeError as error:
            raise UnreadableInput(f"{path} is not {encoding}: {error}.") from None


def json_object(line: str) -> Record | None:
    try:
        value = json.loads(line.rstrip(", \t\n"))  # Lines cut from an array keep their commas.
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def json_lines(lines: Iterable[str], unread: NotUnderstood, label: str) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(lines, 1):
        if (record := json_object(line)) is not None:
            yield number, record
        elif line.strip() and not line.startswith(("#", "//", "```")):
            unread.add(f"{label} {number}", "not a JSON object", line)


def objects(items: object, unread: NotUnderstood, where: str) -> list[Record]:
    """The objects in what should be a list of them. Anything else is counted as not understood."""
    entries = items if isinstance(items, list) else [items] if items else []
    for position, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            unread.add(where, f"entry {position} is not an object")
    return [entry for entry in entries if isinstance(entry, dict)]


def texts(value: object) -> list[str]:
    """The non-empty strings in a field that holds one or a list of them."""
    items = value if isinstance(value, list) else [value]
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def text(value: object) -> str:
    return ", ".join(texts(value))


def iso_time(text: str) -> datetime:
    """`fromisoformat` alone takes any character for the T, and 14.48 for half a second past 14:00."""
    if not _ISO_TIME.fullmatch(text):
        raise ValueError(text)
    return datetime.fromisoformat(text)


def instant(value: object) -> datetime | None:
    """An ISO 8601 time that a program wrote. One without an offset is taken as UTC."""
    try:
        moment = iso_time(text(value))
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
