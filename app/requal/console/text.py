"""Values as a page shows them: what an agent wrote can neither hide anything nor become markup."""

import json
import re
from datetime import datetime
from decimal import Decimal
from html import escape
from typing import Any

from markupsafe import Markup

from requal.contract.characters import is_hidden

_UNUSUAL = re.compile(r"[^\n\t -~]")
_MADE_UP_ID = re.compile(r"\b([a-z]{2,3}_)[0-9a-f]{18,}([0-9a-f]{6})\b")
_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(:?)')
# Ordinary writing needs these: fixed spaces, the joiners of many scripts, and the selectors of emoji.
_AT_HOME_IN_PROSE = frozenset("\r\u00a0\u202f\u3000\u200c\u200d\ufe0e\ufe0f")
# Past this, indenting and marking up each string would make a page that no browser shows quickly.
_PRETTY_CHARS = 30_000
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk"}
_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))


def revealed(value: Any) -> Any:
    """Applied to all that a template prints: hidden and direction-changing characters are spelled out."""
    if value is None:
        return ""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return _UNUSUAL.sub(_name_if_hidden, value)


def exact(value: Any) -> Markup:
    """JSON that reads back as `value`, in which each character that would not show is a marked escape."""
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _PRETTY_CHARS:
        return _marked(escape(text, quote=False))
    text = escape(json.dumps(value, ensure_ascii=False, indent=2), quote=False)
    return _marked(_STRING.sub(_isolated, text))


def exact_word(text: str) -> Markup:
    """As `exact`, but with no quotes where none are needed."""
    quoted = json.dumps(text, ensure_ascii=False)
    return _marked(escape(quoted if text != " ".join(text.split()) else quoted[1:-1], quote=False))


def excerpt(value: Any, max_chars: int) -> str | None:
    """The start of a value that is too long to show here; None if it is not."""
    text = json.dumps(value, ensure_ascii=False)
    return f"{text[:max_chars]}…" if len(text) > max_chars else None


def verbatim(text: str) -> Markup:
    """With its own line breaks and tabs. Any other character that would not show is a marked escape."""
    return _marked(escape(text, quote=False))


def diff(text: str) -> Markup:
    lines, in_hunk = [], False
    for line in text.removesuffix("\n").split("\n"):
        # Within a hunk, `--- x` is a line that was removed, and must not pass for a file's name.
        in_hunk = line.startswith("@@") or (in_hunk and line[:1] in ("", " ", "+", "-", "\\"))
        kind = _DIFF_LINES.get(line[:1], "same") if in_hunk else "file"
        lines.append(f'<span class="diff-{kind}">{verbatim(line)}\n</span>')
    return Markup("".join(lines))


def hides_something(value: Any) -> bool:
    return any(map(is_hidden, set(_UNUSUAL.findall(json.dumps(value, ensure_ascii=False)))))


def duration(seconds: float) -> str:
    """Exactly, in as many units as it takes."""
    parts, left = [], round(seconds)
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count} {unit}")
    return " ".join(parts) or "0 s"


def relative(at: datetime, now: datetime) -> str:
    seconds = (at - now).total_seconds()
    for unit, size in _UNITS:
        if count := int(abs(seconds) // size):
            return f"in {count} {unit}" if seconds > 0 else f"{count} {unit} ago"
    return "just now"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float | Decimal) -> str:
    return f"{Decimal(str(value)).normalize():,f}"


def words(code: str) -> str:
    return code.replace("_", " ").replace(".", " ")


def short_id(id_: str) -> str:
    """Ids that Requal makes up start alike, so their ends tell them apart."""
    return short_ids(id_) if _MADE_UP_ID.fullmatch(id_) else id_


def short_ids(sentence: str) -> str:
    return _MADE_UP_ID.sub(r"\1…\2", sentence)


def prose(sentence: str) -> Markup:
    """Requal's own words, with the one piece of Markdown that they use."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(revealed(sentence))))


def _name_if_hidden(found: re.Match[str]) -> str:
    hidden = is_hidden(found[0]) and found[0] not in _AT_HOME_IN_PROSE
    return f"⟨U+{ord(found[0]):04X}⟩" if hidden else found[0]


def _isolated(found: re.Match[str]) -> str:
    # Right-to-left letters would otherwise draw a key and its value in each other's place.
    return f'<bdi dir="ltr" class="{"key" if found[2] else "string"}">{found[1]}</bdi>{found[2]}'


def _marked(html: str) -> Markup:
    def mark(found: re.Match[str]) -> str:
        if not is_hidden(found[0]):
            return found[0]
        units = found[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
        return "<mark>" + "".join(f"\\u{unit}" for unit in units) + "</mark>"

    return Markup(_UNUSUAL.sub(mark, html))
