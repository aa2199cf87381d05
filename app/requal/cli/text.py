"""Values as text that is safe on a terminal: what users wrote can neither hide nor forge anything."""

import json
from datetime import UTC, datetime
from typing import Any

from requal.contract.characters import is_hidden

_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))


def printable(text: str) -> str:
    """One line, with control and direction characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def exact(value: Any, *, indent: int | None = None) -> str:
    """JSON that reads back as `value`, in which every character that would not show is an escape."""
    lines = json.dumps(value, indent=indent, ensure_ascii=False).split("\n")
    return "\n".join("".join(json.dumps(c)[1:-1] if is_hidden(c) else c for c in line) for line in lines)


def shortened(text: str, max_chars: int = 100) -> str:
    return text if len(text) <= max_chars else f"{text[: max_chars - 3]}..."


def moment(at: datetime) -> str:
    return at.astimezone().isoformat(" ", "seconds")


def duration(seconds: float) -> str:
    """In its two largest units: `3m20s`."""
    parts: list[str] = []
    left = round(seconds)
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def relative(at: datetime | None, now: datetime | None = None) -> str | None:
    if at is None:
        return None
    seconds = (at - (now or datetime.now(UTC))).total_seconds()
    return f"in {duration(seconds)}" if seconds >= 1 else f"{duration(abs(seconds))} ago"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def joined(*parts: object, by: str = ", ") -> str:
    """The parts that are there."""
    return by.join(str(part) for part in parts if part)
